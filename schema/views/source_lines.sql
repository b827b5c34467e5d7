-- Where each profiled frame is in the source of one build.
--
-- One row per (build, frame). A run of perf gives only the first line of each function.
--
-- @column build_id      TEXT    GNU build id of the module, in hex.
-- @column function      TEXT    Demangled name, or the GUID if no name is known.
-- @column guid          TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column line_offset   INTEGER Lines below the function's first line, modulo 2^32.
-- @column column_number INTEGER Column, from 1; 0 if unknown.
-- @column is_inline     INTEGER 1 if the function was inlined into the next frame.
-- @column file          TEXT    Path as the debug info gives it.
-- @column line          INTEGER Line in that file, from 1; 0 for code that the compiler made.
-- @column file_md5      TEXT    MD5 of the file as it was compiled, in hex; NULL unless the debug info has it.
CREATE VIEW source_lines AS
SELECT
  b.build_id,
  fn.name AS function,
  printf('%016x', fn.guid) AS guid,
  f.line_offset,
  f.column_number,
  f.is_inline,
  file.path AS file,
  l.line,
  l.file_md5
FROM source_line l
JOIN build b USING (build_key)
JOIN source_file file USING (file_key)
JOIN frame f USING (frame_key)
JOIN function fn USING (function_key);
