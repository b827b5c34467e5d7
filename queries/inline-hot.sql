-- For an export: asks the compiler to inline the calls that have many samples, and no others.
--
-- Only a record with a caller can be marked: an inlinee, or a context of a context-sensitive profile.
--
-- @param runs sample-runs= Which runs to take.
-- @param min_samples integer The fewest samples of a context, in the sum of the runs, that get it inlined.
WITH contexts AS MATERIALIZED (
  SELECT run_id, context_id, depth, total_samples FROM sample_contexts WHERE run_id IN (SELECT run_id FROM selected_runs)
), hot AS MATERIALIZED (
  SELECT context_id FROM contexts WHERE depth > 0 GROUP BY context_id HAVING clamped_sum(total_samples) >= $min_samples
)
SELECT run_id, context_id, CASE WHEN context_id IN (SELECT context_id FROM hot) THEN 1 ELSE 0 END AS should_be_inlined
FROM contexts;
