-- The calls that lead to allocations.
--
-- One row per (run, function, inline chain). Every function of a chain gets a row, except the
-- one that calls the allocator.
--
-- @column run_id      INTEGER The run.
-- @column function    TEXT    Demangled name, or the GUID if no name is known.
-- @column guid        TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column callsite_id TEXT    Content id of the inline chain, 16 hex digits.
-- @column is_own      INTEGER 1 if the chain is in the program's own code, and so is exported.
CREATE VIEW callsites AS
SELECT
  call.run_id,
  fn.name AS function,
  printf('%016x', fn.guid) AS guid,
  c.callsite_id,
  call.is_own
FROM _calls call
JOIN function fn USING (function_key)
JOIN callsite c USING (callsite_key);
