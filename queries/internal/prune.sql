-- Deletes what prune_plan.sql listed. Functions and frames stay: they are few, and their names
-- may be all that explains a later import.
DELETE FROM alloc_site WHERE run_id IN pruned_run;
DELETE FROM access_histogram WHERE run_id IN pruned_run;
DELETE FROM heap_total WHERE run_id IN pruned_run;
DELETE FROM heap_holding WHERE run_id IN pruned_run;
DELETE FROM site_timeline WHERE run_id IN pruned_run;
DELETE FROM function_cost WHERE run_id IN pruned_run;
DELETE FROM run_callsite WHERE run_id IN pruned_run;
DELETE FROM declared_call WHERE run_id IN pruned_run;
DELETE FROM declared_callee WHERE run_id IN pruned_run;
DELETE FROM declared_site WHERE run_id IN pruned_run;
DELETE FROM data_access WHERE run_id IN pruned_run;
DELETE FROM sample_run WHERE run_id IN pruned_run;
DELETE FROM sample_estimate WHERE run_id IN pruned_run;
DELETE FROM sample_record WHERE run_id IN pruned_run;
DELETE FROM sample_line WHERE run_id IN pruned_run;
DELETE FROM sample_target WHERE run_id IN pruned_run;
DELETE FROM sample_cost WHERE run_id IN pruned_run;
DELETE FROM sample_measure WHERE run_id IN pruned_run;
DELETE FROM sample_amount WHERE run_id IN pruned_run;
DELETE FROM measure_cost WHERE run_id IN pruned_run;
DELETE FROM tag_set WHERE run_id IN pruned_run;
DELETE FROM unnamed_function WHERE run_id IN pruned_run;
DELETE FROM run_module WHERE run_id IN pruned_run;
DELETE FROM label WHERE run_id IN pruned_run;
INSERT OR IGNORE INTO pruned_digest SELECT digest FROM run WHERE run_id IN pruned_run;
DELETE FROM run WHERE run_id IN pruned_run;
DELETE FROM call_stack WHERE stack_key IN pruned_stack;
DELETE FROM stack_trunk WHERE trunk_key NOT IN (SELECT trunk_key FROM call_stack WHERE trunk_key NOT NULL);
DELETE FROM site_detail WHERE detail_key NOT IN (SELECT detail_key FROM alloc_site WHERE detail_key NOT NULL);
DELETE FROM sample_context WHERE context_key IN pruned_context;
DELETE FROM call_list WHERE build_key NOT IN (SELECT build_key FROM run_module);
UPDATE build SET calls_checksum = NULL WHERE build_key NOT IN (SELECT build_key FROM run_module);
DELETE FROM source_line WHERE build_key NOT IN (SELECT build_key FROM run_module);

DROP TABLE pruned_run;
DROP TABLE pruned_stack;
DROP TABLE pruned_context;
