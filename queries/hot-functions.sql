{% from "parts/measures.sql" import over_runs %}
-- The functions whose own code costs the most in sample runs, inlined or not.
--
-- @param runs sample-runs= Which runs to add up.
-- @param measure measure= What ranks them, and what the amounts are in: cpu, samples, or another measure of the runs.
-- @param limit integer=20 The most rows to show.
SELECT
  function,
  clamped_sum(CASE WHEN measure = 'samples' THEN self END) AS self_samples,
  clamped_sum(CASE WHEN measure = 'samples' THEN inclusive END) AS inclusive_samples,
  {{ over_runs("clamped_sum(CASE WHEN measure = $measure THEN self END)") }} AS self_amount,
  {{ over_runs("clamped_sum(CASE WHEN measure = $measure THEN inclusive END)") }} AS inclusive_amount
FROM measured_functions
WHERE measure IN ('samples', $measure) AND run_id IN (SELECT run_id FROM selected_runs)
GROUP BY function
ORDER BY 4 DESC NULLS LAST, 1
LIMIT $limit;
