-- The sums of `alloc_sites`, without the cost of making them.
--
-- One row per heap run.
--
-- @column run_id   INTEGER The run.
-- @column contexts INTEGER Number of distinct stacks.
-- @column bytes    INTEGER Bytes allocated, in all.
-- @column allocs   INTEGER Allocations, in all.
-- @column accesses INTEGER Loads and stores, in all.
-- @column lifetime INTEGER Lifetimes in ms, in all.
CREATE VIEW heap_totals AS
SELECT
  t.run_id,
  t.contexts,
  CASE WHEN t.bytes < 0 THEN 9223372036854775807 ELSE t.bytes END AS bytes,
  CASE WHEN t.allocs < 0 THEN 9223372036854775807 ELSE t.allocs END AS allocs,
  CASE WHEN t.accesses < 0 THEN 9223372036854775807 ELSE t.accesses END AS accesses,
  CASE WHEN t.lifetime < 0 THEN 9223372036854775807 ELSE t.lifetime END AS lifetime
FROM heap_total t;
