{% from "parts/heap.sql" import summed_class %}
-- The bytes that are cold and not cold at clang's default thresholds, in the sum of some runs.
--
-- @param runs heap-runs= Which runs to add up.
-- @param needs measure=lifetime The runs must have recorded this.
WITH contexts AS MATERIALIZED (
  SELECT clamped_sum(total_size) AS bytes, {{ summed_class() }} AS class
  FROM context_classes
  WHERE run_id IN (SELECT run_id FROM selected_runs)
  GROUP BY context_id
)
SELECT
  class,
  count(*) AS contexts,
  clamped_sum(bytes) AS bytes,
  round(CAST(clamped_sum(bytes) AS DOUBLE) * 100 / (SELECT nullif(clamped_sum(bytes), 0) FROM contexts), 2) AS share
FROM contexts
GROUP BY class
ORDER BY class;
