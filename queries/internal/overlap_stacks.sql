{% from "parts/changes.sql" import old_and_new_runs %}
-- The amount of each stack in two selections of heap runs.
--
-- @param old runs The earlier runs.
-- @param new runs The later runs.
-- @param measure measure= What is counted.
SELECT
  coalesce(owner, '[no frames]') AS owner,
  stack_id,
  total(amount) FILTER (WHERE run_id IN (SELECT run_id FROM old_runs)) AS old_amount,
  total(amount) FILTER (WHERE run_id IN (SELECT run_id FROM new_runs)) AS new_amount
FROM measured_stacks
WHERE measure = $measure AND run_id IN ({{ old_and_new_runs() }})
GROUP BY stack_id;
