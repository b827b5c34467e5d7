{% from "parts/heap.sql" import classes_of %}
{% from "parts/changes.sql" import old_and_new_runs %}
{% from "parts/recipes.sql" import threshold_parameters %}
-- The contexts that turned cold, or stopped being so, between two selections.
--
-- A context keeps its id for as long as none of its frames moves. One that moved is matched by its
-- `path_id`, if it is the only one of that path on each side. Bytes are means over the runs that
-- recorded them.
--
-- @param old heap-runs The earlier runs.
-- @param new heap-runs The later runs.
-- @param needs measure=lifetime The runs must have recorded this.
{{ threshold_parameters() }}
-- @param limit integer=20 The most rows to show.
-- @warning
--   SELECT
--     'these runs are too short for anything to be cold: no context lives longer than ' || round(seconds, 3) || ' s on average',
--     'lower the parameter cold_lifetime, as with `--param cold_lifetime=' || round(seconds / 2, 3) || '`'
--   FROM (
--     SELECT max(CAST(total_lifetime AS DOUBLE) / nullif(alloc_count, 0)) / 1000 AS seconds
--     FROM alloc_sites WHERE run_id IN ({{ old_and_new_runs() }})
--   ) longest
--   WHERE seconds < $cold_lifetime
WITH old_contexts AS MATERIALIZED (
{{ classes_of("old_runs") }}
), new_contexts AS MATERIALIZED (
{{ classes_of("new_runs") }}
), moved AS (
  SELECT min(old_id) AS old_id, min(new_id) AS new_id
  FROM (
    SELECT path_id, context_id AS old_id, NULL AS new_id FROM old_contexts WHERE context_id NOT IN (SELECT context_id FROM new_contexts)
    UNION ALL
    SELECT path_id, NULL, context_id FROM new_contexts WHERE context_id NOT IN (SELECT context_id FROM old_contexts)
  ) unmatched
  WHERE path_id IS NOT NULL
  GROUP BY path_id
  HAVING count(old_id) = 1 AND count(new_id) = 1
), matched AS MATERIALIZED (
  SELECT context_id AS old_id, context_id AS new_id FROM new_contexts
  UNION ALL
  SELECT old_id, new_id FROM moved
)
SELECT b.context_id, b.owner, a.class AS old_class, b.class AS new_class, a.bytes AS old_bytes, b.bytes AS new_bytes
FROM matched
JOIN old_contexts a ON a.context_id = old_id
JOIN new_contexts b ON b.context_id = new_id
WHERE a.class <> b.class
ORDER BY b.bytes DESC NULLS LAST, 1
LIMIT $limit;
