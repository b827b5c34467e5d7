-- The functions with the most samples in their own code, inlined or not.
--
-- @param runs sample-runs= Which runs to add up.
-- @param limit integer=20 The most rows to show.
SELECT function, clamped_sum(self_samples) AS self_samples, clamped_sum(inclusive_samples) AS inclusive_samples
FROM sample_costs
WHERE run_id IN (SELECT run_id FROM selected_runs)
GROUP BY function
ORDER BY 2 DESC, 1
LIMIT $limit;
