{% from "parts/heap.sql" import classed_sites, summed_class %}
{% from "parts/recipes.sql" import threshold_parameters %}
-- The bytes that are cold and not cold, in the sum of some runs.
--
-- @param runs heap-runs= Which runs to add up.
-- @param needs measure=lifetime The runs must have recorded this.
{{ threshold_parameters() }}
WITH contexts AS MATERIALIZED (
  SELECT clamped_sum(total_size) AS bytes, {{ summed_class() }} AS class
  FROM {{ classed_sites("selected_runs") }}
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
