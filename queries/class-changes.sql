-- The contexts that turned cold, or stopped being so, between two selections.
--
-- A context keeps its id for as long as none of its frames moves. Bytes are means over the runs
-- that recorded them.
--
-- @param old heap-runs The earlier runs.
-- @param new heap-runs The later runs.
-- @param limit integer=20 The most rows to show.
WITH old_contexts AS MATERIALIZED (
  SELECT context_id, min(owner) AS owner, quotient(clamped_sum(total_size), (SELECT count(bytes) FROM heap_totals WHERE run_id IN (SELECT run_id FROM old_runs))) AS bytes,
    context_class(clamped_sum(alloc_count), clamped_sum(total_lifetime), clamped_sum(total_lifetime_access_density)) AS class
  FROM context_classes WHERE run_id IN (SELECT run_id FROM old_runs) GROUP BY context_id
), new_contexts AS MATERIALIZED (
  SELECT context_id, min(owner) AS owner, quotient(clamped_sum(total_size), (SELECT count(bytes) FROM heap_totals WHERE run_id IN (SELECT run_id FROM new_runs))) AS bytes,
    context_class(clamped_sum(alloc_count), clamped_sum(total_lifetime), clamped_sum(total_lifetime_access_density)) AS class
  FROM context_classes WHERE run_id IN (SELECT run_id FROM new_runs) GROUP BY context_id
)
SELECT b.context_id, b.owner, a.class AS old_class, b.class AS new_class, a.bytes AS old_bytes, b.bytes AS new_bytes
FROM old_contexts a
JOIN new_contexts b ON b.context_id = a.context_id
WHERE a.class <> b.class
ORDER BY b.bytes DESC NULLS LAST, 1
LIMIT $limit;
