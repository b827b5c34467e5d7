-- The call paths through one function that changed between two selections.
--
-- A path is functions without lines or wrappers, from some callers above it down to the owner.
--
-- @param old runs The earlier runs.
-- @param new runs The later runs.
-- @param function function The function.
-- @param measure measure= bytes, allocs, accesses, lifetime or samples.
-- @param by owner|function|inclusive=inclusive Stacks that it owns, whose leaf it is, or that hold it.
-- @param callers integer=4 How many of its callers tell paths apart.
-- @param limit integer=20 The most rows to show.
WITH stacks AS MATERIALIZED (
  SELECT run_id, stack_id, amount
  FROM measured_stacks
  WHERE measure = $measure AND run_id IN (SELECT run_id FROM old_runs UNION SELECT run_id FROM new_runs) AND amount > 0
    AND ($by = 'inclusive' OR $function = CASE $by WHEN 'owner' THEN owner ELSE function END)
), through AS MATERIALIZED (
  SELECT stack_id FROM (SELECT DISTINCT stack_id FROM stacks) s
  WHERE EXISTS (SELECT 1 FROM measured_frames f WHERE f.stack_id = s.stack_id AND f.function = $function)
), frames AS MATERIALIZED (
  SELECT stack_id, function, row_number() OVER (PARTITION BY stack_id ORDER BY depth) AS place
  FROM measured_frames
  WHERE stack_id IN (SELECT stack_id FROM through) AND (is_wrapper = 0 OR function = $function)
), paths AS (
  SELECT stack_id, string_agg(function, ' > ' ORDER BY place DESC) AS path
  FROM frames
  JOIN (SELECT stack_id, min(place) AS own_place FROM frames WHERE function = $function GROUP BY stack_id) own USING (stack_id)
  WHERE place - own_place <= $callers
  GROUP BY stack_id
), means AS (
  SELECT
    path,
    coalesce(quotient(clamped_sum(CASE WHEN run_id IN (SELECT run_id FROM old_runs) THEN amount END), $old), 0) AS old_amount,
    coalesce(quotient(clamped_sum(CASE WHEN run_id IN (SELECT run_id FROM new_runs) THEN amount END), $new), 0) AS new_amount
  FROM paths JOIN stacks USING (stack_id)
  GROUP BY path
)
SELECT
  path,
  old_amount,
  new_amount,
  new_amount - old_amount AS change_amount,
  round(CAST(new_amount - old_amount AS DOUBLE) * 100 / nullif(old_amount, 0), 2) AS growth,
  CASE WHEN old_amount = 0 THEN 'new' WHEN new_amount = 0 THEN 'vanished' END AS status
FROM means
WHERE new_amount <> old_amount
ORDER BY abs(new_amount - old_amount) DESC, 1
LIMIT $limit;
