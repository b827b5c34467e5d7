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
DELETE FROM counter_block WHERE run_id IN pruned_run;
DELETE FROM counter_run WHERE run_id IN pruned_run;
DELETE FROM counter_layout WHERE layout_key NOT IN (SELECT layout_key FROM counter_run);
DELETE FROM counter_function WHERE layout_key NOT IN (SELECT layout_key FROM counter_layout);
DELETE FROM counter_vtable WHERE layout_key NOT IN (SELECT layout_key FROM counter_layout);
DELETE FROM unnamed_function WHERE run_id IN pruned_run;
DELETE FROM run_module WHERE run_id IN pruned_run;
-- Labels stay under the run's name, since it may be asked for again.
INSERT INTO label_change (run_name, key, value, changed_at)
SELECT run_name, key, value, 0 FROM label JOIN run USING (run_id) WHERE run_id IN pruned_run
ON CONFLICT DO UPDATE SET value = excluded.value;
DELETE FROM label WHERE run_id IN pruned_run;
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
