-- The total of each old run, without an owner, and what each owner has in it.
SELECT NULL AS owner, amount FROM measured_runs WHERE measure = $measure AND run_id IN (SELECT run_id FROM old_runs)
UNION ALL
SELECT function, owned FROM measured_functions WHERE measure = $measure AND run_id IN (SELECT run_id FROM old_runs) AND owned > 0;
