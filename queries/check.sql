-- The total, and each owner that grew by more than is allowed. Each side is a mean per run.
--
-- @param old runs The earlier runs.
-- @param new runs The later runs.
-- @param max_growth real The growth that still passes, in percent. Anything new is past it.
-- @param min_amount integer=0 A smaller increase always passes.
-- @param measure measure= bytes, allocs, accesses, lifetime or samples.
WITH costs AS (
  SELECT run_id, NULL AS owner, amount FROM measured_runs WHERE measure = $measure AND run_id IN (SELECT run_id FROM old_runs UNION SELECT run_id FROM new_runs)
  UNION ALL
  SELECT run_id, function, owned FROM measured_functions WHERE measure = $measure AND run_id IN (SELECT run_id FROM old_runs UNION SELECT run_id FROM new_runs) AND (owned > 0 OR owned IS NULL)
), means AS (
  SELECT
    owner,
    -- A run without a row counts as 0, but one whose amount is NULL does not count at all.
    quotient(coalesce(clamped_sum(CASE WHEN run_id IN (SELECT run_id FROM old_runs) THEN amount END), 0),
      $old - count(CASE WHEN run_id IN (SELECT run_id FROM old_runs) AND amount IS NULL THEN 1 END)) AS old_amount,
    quotient(coalesce(clamped_sum(CASE WHEN run_id IN (SELECT run_id FROM new_runs) THEN amount END), 0),
      $new - count(CASE WHEN run_id IN (SELECT run_id FROM new_runs) AND amount IS NULL THEN 1 END)) AS new_amount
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
  round(CAST(new_amount - old_amount AS DOUBLE) * 100 / nullif(old_amount, 0), 2) AS growth,
  CASE WHEN fails THEN 'fail' ELSE 'pass' END AS verdict
FROM judged j
WHERE fails OR j.owner IS NULL
ORDER BY j.owner IS NOT NULL, 4 DESC, 1;
