-- The contexts, or functions and inlinees, with the most samples.
--
-- @param runs sample-runs= Which runs to add up.
-- @param limit integer=20 The most rows to show.
WITH hottest AS MATERIALIZED (
  SELECT
    context_id,
    min(run_id) AS run_id,
    clamped_sum(total_samples) AS total_samples,
    clamped_sum(head_samples) AS head_samples,
    max(should_be_inlined) AS should_be_inlined
  FROM sample_contexts
  WHERE run_id IN (SELECT run_id FROM selected_runs)
  GROUP BY context_id
  ORDER BY 3 DESC, 1
  LIMIT $limit
)
-- Spelling a context takes time, so that is left to the rows that are shown.
SELECT c.context, c.function, h.total_samples, h.head_samples, h.should_be_inlined
FROM hottest h
JOIN sample_contexts c ON c.run_id = h.run_id AND c.context_id = h.context_id
ORDER BY 3 DESC, 1;
