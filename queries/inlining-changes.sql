-- The contexts whose inlining, done or asked for, differs between two selections.
--
-- A context that only one side has counts if it is an inlinee of a function that both have.
--
-- @param old sample-runs The earlier runs.
-- @param new sample-runs The later runs.
-- @param limit integer=20 The most rows to show.
WITH sides AS (
  SELECT run_id, 0 AS is_new FROM old_runs UNION ALL SELECT run_id, 1 FROM new_runs
), contexts AS MATERIALIZED (
  SELECT
    context_id,
    min(run_id) AS run_id,
    max(is_inlinee) AS is_inlinee,
    max(CASE WHEN is_new = 0 THEN was_inlined | is_inlinee END) AS old_inlined,
    max(CASE WHEN is_new = 1 THEN was_inlined | is_inlinee END) AS new_inlined,
    max(CASE WHEN is_new = 0 THEN should_be_inlined END) AS old_should_inline,
    max(CASE WHEN is_new = 1 THEN should_be_inlined END) AS new_should_inline,
    max(total_samples) AS total_samples
  FROM sides
  JOIN sample_contexts USING (run_id)
  GROUP BY context_id
), in_both AS MATERIALIZED (
  SELECT function FROM sides JOIN sample_costs USING (run_id) GROUP BY function HAVING min(is_new) < max(is_new)
)
SELECT
  c.context,
  c.function,
  coalesce(x.old_inlined, 0) AS old_inlined,
  coalesce(x.new_inlined, 0) AS new_inlined,
  x.old_should_inline,
  x.new_should_inline,
  x.total_samples
FROM contexts x
JOIN sample_contexts c ON c.run_id = x.run_id AND c.context_id = x.context_id
WHERE x.old_inlined <> x.new_inlined
  OR x.old_should_inline <> x.new_should_inline
  OR x.is_inlinee = 1 AND x.old_inlined + x.new_inlined IS NULL AND EXISTS (
    SELECT 1 FROM sample_frames f
    WHERE f.context_id = x.context_id AND f.depth = c.depth AND f.function IN (SELECT function FROM in_both)
  )
ORDER BY x.total_samples DESC, 1
LIMIT $limit;
