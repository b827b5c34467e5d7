{% from "parts/numbers.sql" import clamped %}
-- The samples of each function.
--
-- One row per (run, function). The copies of one symbol, such as `f` and `f.llvm.1`, share a row.
--
-- @column run_id            INTEGER The run.
-- @column function          TEXT    Demangled name, or the GUID if no name is known.
-- @column guid              TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column self_samples      INTEGER Samples in its own code, inlined or not.
-- @column inclusive_samples INTEGER Samples of the contexts that hold it, each counted once.
-- @column owned_samples     INTEGER Samples of the contexts that it owns.
-- @column short_name TEXT The name without parameters and template arguments, as `top` prints it. Overloads share it.
CREATE VIEW sample_costs AS
SELECT
  c.run_id,
  fn.name AS function,
  printf('%016x', fn.guid) AS guid,
  CASE WHEN s.has_samples THEN {{ clamped("c.self_samples") }} END AS self_samples,
  CASE WHEN s.has_samples THEN {{ clamped("c.inclusive_samples") }} END AS inclusive_samples,
  CASE WHEN s.has_samples THEN {{ clamped("c.owned_samples") }} END AS owned_samples,
  fn.short_name
FROM sample_cost c
JOIN sample_run s USING (run_id)
JOIN function fn USING (function_key);
