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
  {{ clamped("c.self_samples") }} AS self_samples,
  {{ clamped("c.inclusive_samples") }} AS inclusive_samples,
  {{ clamped("c.owned_samples") }} AS owned_samples,
  fn.short_name
FROM sample_cost c
JOIN function fn USING (function_key);
