-- The amounts of each stack by its tags: threads, processes, and pprof's labels.
--
-- One row per (run, stack, tag, measure). Always filter on `key` and `measure`, since each key divides
-- the same amounts anew. Samples without that key have no row.
--
-- @column run_id   INTEGER The run.
-- @column stack_id TEXT    The `context_id` of the stack.
-- @column key      TEXT    Such as `thread`, `process`, or the key of a label.
-- @column value    TEXT    Its value.
-- @column measure  TEXT    Any measure of the run, as `measured_runs` lists them.
-- @column amount   INTEGER Of the stack's samples that have this tag.
CREATE VIEW measured_tags AS
SELECT
  a.run_id,
  (SELECT context_id FROM sample_context WHERE context_key = a.context_key) AS stack_id,
  tag.key,
  tag.value,
  m.name AS measure,
  sum(a.amounts ->> m.position) AS amount
FROM sample_measure m
JOIN sample_amount a USING (run_id)
JOIN tag_set t USING (tag_set_key)
JOIN json_each(t.tags) tag
GROUP BY a.run_id, m.name, a.context_key, tag.key, tag.value;
