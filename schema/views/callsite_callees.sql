-- The targets of calls, as an imported profile of version 4 lists them.
--
-- One row per (run, function, inline chain, callee). Exports add those that the stacks show.
--
-- @column run_id      INTEGER The run.
-- @column function    TEXT    The calling function's demangled name, or its GUID.
-- @column guid        TEXT    LLVM's hash of its name, 16 hex digits.
-- @column callsite_id TEXT    Content id of the inline chain, 16 hex digits.
-- @column callee      TEXT    The called function's demangled name, or its GUID.
-- @column callee_guid TEXT    LLVM's hash of its name, 16 hex digits.
CREATE VIEW callsite_callees AS
SELECT
  d.run_id,
  caller.name AS function,
  printf('%016x', caller.guid) AS guid,
  c.callsite_id,
  callee.name AS callee,
  printf('%016x', callee.guid) AS callee_guid
FROM declared_callee d
JOIN function caller USING (function_key)
JOIN callsite c USING (callsite_key)
JOIN function callee ON callee.function_key = d.callee_key;
