{% from "parts/heap.sql" import allocs_and_bytes, mean_lifetime %}
-- Owners of allocations that live long and are rarely touched.
--
-- @param runs heap-runs= Which runs to add up.
-- @param min_lifetime real=1000 The shortest mean lifetime of a context, in ms.
-- @param max_density real=0.05 The most accesses per byte and second.
-- @param needs measure=accesses The runs must have recorded this.
-- @param limit integer=20 The most rows to show.
SELECT
  owner,
  {{ allocs_and_bytes() }},
  {{ mean_lifetime() }} AS mean_lifetime
FROM alloc_sites a
WHERE run_id IN (SELECT run_id FROM selected_runs)
  AND total_lifetime >= alloc_count * $min_lifetime
  AND total_lifetime_access_density <= alloc_count * $max_density * 100
GROUP BY owner
ORDER BY 3 DESC, 1 NULLS LAST
LIMIT $limit;
