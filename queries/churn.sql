{% from "parts/heap.sql" import allocs_and_bytes, mean_lifetime %}
-- Short-lived churn: owners of many allocations that are freed at once, and might live on the stack.
--
-- @param runs heap-runs= Which runs to add up.
-- @param max_lifetime real=1 The longest mean lifetime of a context, in ms.
-- @param needs measure=lifetime The runs must have recorded this.
-- @param limit integer=20 The most rows to show.
SELECT
  owner,
  {{ allocs_and_bytes() }},
  {{ mean_lifetime() }} AS mean_lifetime
FROM alloc_sites a
WHERE run_id IN (SELECT run_id FROM selected_runs)
  AND total_lifetime <= alloc_count * $max_lifetime
GROUP BY owner
ORDER BY 2 DESC, 1 NULLS LAST
LIMIT $limit;
