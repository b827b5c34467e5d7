-- The callees of a function, by the cost that passes through each. Recursion counts a stack once.
--
-- @param function function The function.
-- @param runs runs= Which runs to add up.
-- @param measure measure= bytes, allocs, accesses, lifetime or samples.
-- @param limit integer=20 The most rows to show.
WITH stacks AS MATERIALIZED (
  SELECT stack_id, clamped_sum(amount) AS amount
  FROM measured_stacks
  WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs) AND amount > 0
  GROUP BY stack_id
), own AS MATERIALIZED (
  SELECT s.stack_id, s.amount, f.depth FROM stacks s JOIN measured_frames f ON f.stack_id = s.stack_id WHERE f.function = $function
), calls AS (
  SELECT DISTINCT stack_id, amount, (SELECT function FROM measured_frames f WHERE f.stack_id = o.stack_id AND f.depth = o.depth - 1) AS function
  FROM own o
)
SELECT function AS callee, clamped_sum(amount) AS amount, count(*) AS stacks
FROM calls
WHERE function IS NOT NULL
GROUP BY function
ORDER BY 2 DESC, 1
LIMIT $limit;
