-- What changed between two selections, the largest change first.
--
-- Each side is a mean per run. Builds are joined by function, so moved lines do not matter.
--
-- @param old runs The earlier runs.
-- @param new runs The later runs.
-- @param measure measure= bytes, allocs, accesses, lifetime or samples.
-- @param by owner|function|inclusive=owner Whom a stack is charged to: its owner, its leaf, or each function in it.
-- @param limit integer=20 The most rows to show.
WITH costs AS (
  SELECT run_id, function, CASE $by WHEN 'owner' THEN owned WHEN 'function' THEN self ELSE inclusive END AS amount
  FROM measured_functions
  WHERE measure = $measure AND run_id IN (SELECT run_id FROM old_runs UNION SELECT run_id FROM new_runs)
), means AS (
  SELECT
    function,
    -- A run without a row counts as 0, but one whose amount is NULL does not count at all.
    quotient(coalesce(clamped_sum(CASE WHEN run_id IN (SELECT run_id FROM old_runs) THEN amount END), 0),
      $old - count(CASE WHEN run_id IN (SELECT run_id FROM old_runs) AND amount IS NULL THEN 1 END)) AS old_amount,
    quotient(coalesce(clamped_sum(CASE WHEN run_id IN (SELECT run_id FROM new_runs) THEN amount END), 0),
      $new - count(CASE WHEN run_id IN (SELECT run_id FROM new_runs) AND amount IS NULL THEN 1 END)) AS new_amount
  FROM costs
  WHERE amount > 0 OR amount IS NULL
  GROUP BY function
)
SELECT
  function,
  old_amount,
  new_amount,
  new_amount - old_amount AS change_amount,
  round(CAST(new_amount - old_amount AS DOUBLE) * 100 / nullif(old_amount, 0), 2) AS growth,
  CASE WHEN old_amount = 0 THEN 'new' WHEN new_amount = 0 THEN 'vanished' END AS status
FROM means
WHERE new_amount <> old_amount
ORDER BY abs(new_amount - old_amount) DESC, 1
LIMIT $limit;
