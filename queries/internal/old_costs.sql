-- The total of each old recording, without an owner, and what each owner has in it.
SELECT owner, clamped_sum(amount) AS amount
FROM (
  SELECT run_id, NULL AS owner, amount FROM measured_runs WHERE measure = $measure AND run_id IN (SELECT run_id FROM old_runs)
  UNION ALL
  SELECT run_id, function, owned FROM measured_functions WHERE measure = $measure AND run_id IN (SELECT run_id FROM old_runs) AND owned > 0
) costs
JOIN runs USING (run_id)
GROUP BY recording_id, owner;
