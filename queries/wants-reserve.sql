{% from "parts/heap.sql" import allocs_and_bytes %}
-- Owners of containers that grow step by step, and want `reserve`.
--
-- These are contexts whose sizes vary, and that pass through the growth of a C++ or Rust container.
--
-- @param runs heap-runs= Which runs to add up.
-- @param limit integer=20 The most rows to show.
SELECT
  owner,
  {{ allocs_and_bytes() }},
  min(min_size) AS min_size,
  max(max_size) AS max_size
FROM alloc_sites a
WHERE run_id IN (SELECT run_id FROM selected_runs)
  AND max_size > min_size
  AND (allocator = 'realloc' OR EXISTS (
    SELECT 1 FROM stack_frames f
    WHERE f.stack_id = a.stack_id AND f.is_wrapper = 1 AND (
      f.function GLOB '*::_M_realloc_*' OR f.function GLOB '*::_M_mutate(*' OR f.function GLOB '*::_M_rehash*'
      OR f.function GLOB '*::_M_default_append(*' OR f.function GLOB '*::_M_range_insert*'
      OR f.function GLOB '*_back_slow_path*' OR f.function GLOB '*::__grow_by*' OR f.function GLOB '*::finish_grow*'
    )
  ))
GROUP BY owner
ORDER BY 2 DESC, 1 NULLS LAST
LIMIT $limit;
