{% from "parts/heap.sql" import allocs_and_bytes %}
-- Owners of allocations that were never read or written.
--
-- @param runs heap-runs= Which runs to add up.
-- @param needs measure=accesses The runs must have recorded this.
-- @param limit integer=20 The most rows to show.
SELECT
  owner,
  {{ allocs_and_bytes() }}
FROM alloc_sites a
WHERE run_id IN (SELECT run_id FROM selected_runs)
  AND total_access_count = 0
GROUP BY owner
ORDER BY 3 DESC, 1 NULLS LAST
LIMIT $limit;
