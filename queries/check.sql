{% from "parts/changes.sql" import growth, old_and_new_means, old_and_new_runs %}
{% from "parts/measures.sql" import measure_names %}
-- The total, and each owner that grew by more than is allowed. Each side is a mean per recording.
--
-- @param old runs The earlier runs.
-- @param new runs The later runs.
-- @param max_growth real The growth that still passes, in percent. Anything new is past it.
-- @param min_amount integer=0 A smaller increase always passes.
-- @param measure measure= {{ measure_names() }}.
WITH costs AS (
  SELECT run_id, NULL AS owner, amount FROM measured_runs WHERE measure = $measure AND run_id IN ({{ old_and_new_runs() }})
  UNION ALL
  SELECT run_id, function, owned FROM measured_functions WHERE measure = $measure AND run_id IN ({{ old_and_new_runs() }}) AND (owned > 0 OR owned IS NULL)
), means AS (
  SELECT
    owner,
{{ old_and_new_means() }}
  FROM costs
  GROUP BY owner
), judged AS (
  SELECT *, new_amount - old_amount >= $min_amount AND CAST(new_amount - old_amount AS DOUBLE) * 100 > old_amount * $max_growth AS fails
  FROM means
)
SELECT
  coalesce(owner, '[total]') AS owner,
  old_amount,
  new_amount,
  new_amount - old_amount AS change_amount,
  {{ growth() }} AS growth,
  CASE WHEN fails THEN 'fail' ELSE 'pass' END AS verdict
FROM judged j
WHERE fails OR j.owner IS NULL
ORDER BY j.owner IS NOT NULL, 4 DESC, 1;
