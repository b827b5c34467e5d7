-- What each function allocates.
--
-- One row per (run, function). The copies of one symbol, such as `f` and `f.llvm.1`, share a row.
-- An amount is NULL if none of its stacks has that measure.
--
-- @column run_id             INTEGER The run.
-- @column function           TEXT    Demangled name, or the GUID if no name is known.
-- @column guid               TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column self_bytes         INTEGER Bytes allocated of the stacks whose leaf it is.
-- @column inclusive_bytes    INTEGER Bytes allocated of the stacks that hold it, each counted once.
-- @column owned_bytes        INTEGER Bytes allocated of the stacks that it owns.
-- @column self_allocs        INTEGER Allocations of the stacks whose leaf it is.
-- @column inclusive_allocs   INTEGER Allocations of the stacks that hold it, each counted once.
-- @column owned_allocs       INTEGER Allocations of the stacks that it owns.
-- @column self_accesses      INTEGER Loads and stores of the stacks whose leaf it is.
-- @column inclusive_accesses INTEGER Loads and stores of the stacks that hold it, each counted once.
-- @column owned_accesses     INTEGER Loads and stores of the stacks that it owns.
-- @column self_lifetime      INTEGER Lifetimes in ms of the stacks whose leaf it is.
-- @column inclusive_lifetime INTEGER Lifetimes in ms of the stacks that hold it, each counted once.
-- @column owned_lifetime     INTEGER Lifetimes in ms of the stacks that it owns.
CREATE VIEW function_costs AS
SELECT
  c.run_id,
  fn.name AS function,
  printf('%016x', fn.guid) AS guid,
  CASE WHEN c.self_bytes < 0 THEN 9223372036854775807 ELSE c.self_bytes END AS self_bytes,
  CASE WHEN c.inclusive_bytes < 0 THEN 9223372036854775807 ELSE c.inclusive_bytes END AS inclusive_bytes,
  CASE WHEN c.owned_bytes < 0 THEN 9223372036854775807 ELSE c.owned_bytes END AS owned_bytes,
  CASE WHEN c.self_allocs < 0 THEN 9223372036854775807 ELSE c.self_allocs END AS self_allocs,
  CASE WHEN c.inclusive_allocs < 0 THEN 9223372036854775807 ELSE c.inclusive_allocs END AS inclusive_allocs,
  CASE WHEN c.owned_allocs < 0 THEN 9223372036854775807 ELSE c.owned_allocs END AS owned_allocs,
  CASE WHEN c.self_accesses < 0 THEN 9223372036854775807 ELSE c.self_accesses END AS self_accesses,
  CASE WHEN c.inclusive_accesses < 0 THEN 9223372036854775807 ELSE c.inclusive_accesses END AS inclusive_accesses,
  CASE WHEN c.owned_accesses < 0 THEN 9223372036854775807 ELSE c.owned_accesses END AS owned_accesses,
  CASE WHEN c.self_lifetime < 0 THEN 9223372036854775807 ELSE c.self_lifetime END AS self_lifetime,
  CASE WHEN c.inclusive_lifetime < 0 THEN 9223372036854775807 ELSE c.inclusive_lifetime END AS inclusive_lifetime,
  CASE WHEN c.owned_lifetime < 0 THEN 9223372036854775807 ELSE c.owned_lifetime END AS owned_lifetime
FROM function_cost c
JOIN function fn USING (function_key);
