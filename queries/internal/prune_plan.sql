-- Given the table `pruned_run`, lists the stacks and contexts that no other run has.
CREATE TEMP TABLE pruned_stack (stack_key INTEGER PRIMARY KEY);
INSERT OR IGNORE INTO pruned_stack (stack_key) SELECT stack_key FROM alloc_site WHERE run_id IN pruned_run;
DELETE FROM pruned_stack WHERE stack_key IN (
  SELECT stack_key FROM alloc_site WHERE run_id NOT IN pruned_run AND +stack_key IN pruned_stack
);

CREATE TEMP TABLE pruned_context (context_key INTEGER PRIMARY KEY);
INSERT OR IGNORE INTO pruned_context (context_key) SELECT context_key FROM sample_record WHERE run_id IN pruned_run;
DELETE FROM pruned_context WHERE context_key IN (
  SELECT context_key FROM sample_record WHERE run_id NOT IN pruned_run AND +context_key IN pruned_context
);
