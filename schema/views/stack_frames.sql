{% from "parts/stacks.sql" import callsites %}
-- The frames of every call stack, inline ones included.
--
-- One row per (stack, frame). Join it to `alloc_sites` on `stack_id`.
--
-- @column stack_id      TEXT    Content id of the call stack, 16 hex digits; the same in every run and warehouse.
-- @column depth         INTEGER Frames from the leaf, which is 0.
-- @column function      TEXT    Demangled name, or the GUID if no name is known.
-- @column linkage_name  TEXT    The symbol; NULL if unknown.
-- @column guid          TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column line_offset   INTEGER Lines below the function's first line, modulo 2^32.
-- @column column_number INTEGER Column, from 1; 0 if unknown.
-- @column is_inline     INTEGER 1 if the function was inlined into the next frame.
-- @column unresolved    TEXT    Why the address has no source position; NULL if it has one.
-- @column is_wrapper    INTEGER 1 if `owner` looks past the function.
-- @column short_name TEXT The name without parameters and template arguments, as `top` prints it. Overloads share it.
CREATE VIEW stack_frames AS
SELECT
  s.stack_id,
  element.key + c.position AS depth,
  fn.name AS function,
  fn.linkage_name,
  printf('%016x', fn.guid) AS guid,
  f.line_offset,
  f.column_number,
  f.is_inline,
  (SELECT reason FROM unresolved_address WHERE function_key = f.function_key) AS unresolved,
  fn.is_wrapper,
  fn.short_name
FROM call_stack s
-- No CROSS JOIN here: it would also pin whatever the user's query joins after this view.
JOIN json_each({{ callsites() }}) element
JOIN callsite_frame c ON c.callsite_key = element.value
JOIN frame f ON f.frame_key = c.frame_key
JOIN function fn ON fn.function_key = f.function_key;
