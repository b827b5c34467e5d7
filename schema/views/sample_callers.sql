-- The callers in every context.
--
-- One row per (context, caller). Join it to `sample_contexts` on `context_id`.
--
-- @column context_id    TEXT    Content id of the context, 16 hex digits; the same in every run and warehouse.
-- @column depth         INTEGER Frames from the context's own function, whose caller is 1.
-- @column function      TEXT    Demangled name, or the GUID if no name is known.
-- @column guid          TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column line_offset   INTEGER Lines below the function's first line, modulo 2^16; or the index of a probe.
-- @column discriminator INTEGER Tells apart the blocks of one line; 0 if none.
CREATE VIEW sample_callers AS
SELECT
  c.context_id,
  json_array_length(c.callers) - element.key AS depth,
  fn.name AS function,
  printf('%016x', fn.guid) AS guid,
  f.line_offset,
  f.discriminator
FROM sample_context c
JOIN json_each(c.callers) element
JOIN sample_frame f ON f.frame_key = element.value
JOIN function fn ON fn.function_key = f.function_key;
