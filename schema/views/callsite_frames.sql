-- The frames of every inline chain.
--
-- One row per (chain, frame).
--
-- @column callsite_id   TEXT    Content id of the inline chain, 16 hex digits.
-- @column depth         INTEGER Frames from the innermost, which is 0.
-- @column function      TEXT    Demangled name, or the GUID if no name is known.
-- @column guid          TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column line_offset   INTEGER Lines below the function's first line, modulo 2^32.
-- @column column_number INTEGER Column, from 1; 0 if unknown.
-- @column is_inline     INTEGER 1 if the function was inlined into the next frame.
CREATE VIEW callsite_frames AS
SELECT
  c.callsite_id,
  link.position AS depth,
  fn.name AS function,
  printf('%016x', fn.guid) AS guid,
  f.line_offset,
  f.column_number,
  f.is_inline
FROM callsite c
JOIN callsite_frame link USING (callsite_key)
JOIN frame f USING (frame_key)
JOIN function fn USING (function_key);
