{% from "parts/heap.sql" import allocs_and_bytes %}
-- Owners of allocations that were freed on another processor.
--
-- The runtime tells this only of the first and the last allocation of each context, and an
-- indexed file has it only with the full schema.
--
-- @param runs heap-runs= Which runs to add up.
-- @param needs measure=lifetime The runs must have recorded this.
-- @param limit integer=20 The most rows to show.
SELECT
  owner,
  count(*) AS contexts,
  {{ allocs_and_bytes() }}
FROM alloc_sites a
WHERE run_id IN (SELECT run_id FROM selected_runs)
  AND (num_migrated_cpu > 0 OR alloc_cpu_id <> dealloc_cpu_id)
  AND alloc_cpu_id <> 4294967295
GROUP BY owner
ORDER BY 4 DESC, 1 NULLS LAST
LIMIT $limit;
