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
  r.run_id,
  (SELECT context_id FROM sample_context WHERE context_key = r.context_key) AS stack_id,
  CAST(tag.value ->> 0 AS TEXT) AS key,
  CAST(tag.value ->> 1 AS TEXT) AS value,
  m.name AS measure,
  tag.value ->> 2 AS amount
FROM sample_measure m
JOIN sample_record r USING (run_id)
{# Each record is summed by itself. Around a GROUP BY of the whole view, a join or a subquery would reach no index. #}
JOIN json_each((
  SELECT json_group_array(json_array(key, value, amount))
  FROM (
    SELECT key, value, sum(amounts ->> m.position) AS amount
    FROM sample_amount a CROSS JOIN tag_set USING (tag_set_key) CROSS JOIN json_each(tags)
    WHERE (a.run_id, a.context_key) = (r.run_id, r.context_key)
    GROUP BY key, value
  ) measured_sums
)) tag;
