-- The parts of objects that are never touched, from the histograms that `--histograms` stores.
--
-- @param runs heap-runs= Which runs to add up.
-- @param needs measure=lifetime The runs must have recorded this.
-- @param limit integer=20 The most rows to show.
WITH sites AS MATERIALIZED (
  SELECT run_id, stack_id, owner, alloc_count, max_size FROM alloc_sites WHERE run_id IN (SELECT run_id FROM selected_runs)
), granules AS (
  SELECT stack_id, byte_offset, max(access_count) AS access_count
  FROM access_histograms WHERE run_id IN (SELECT run_id FROM selected_runs) GROUP BY stack_id, byte_offset
), objects AS (
  SELECT stack_id, min(owner) AS owner, clamped_sum(alloc_count) AS allocs, max(max_size) AS object_bytes FROM sites GROUP BY stack_id
)
SELECT
  owner,
  allocs,
  object_bytes,
  clamped_sum(CASE WHEN object_bytes - byte_offset < 8 THEN object_bytes - byte_offset ELSE 8 END) AS untouched_bytes,
  min(byte_offset) AS first_untouched,
  stack_id
FROM granules JOIN objects USING (stack_id)
WHERE access_count = 0 AND byte_offset < object_bytes
GROUP BY stack_id, owner, allocs, object_bytes
ORDER BY CAST(allocs AS DOUBLE) * count(*) DESC, stack_id
LIMIT $limit;
