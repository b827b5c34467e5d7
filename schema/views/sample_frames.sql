{% from "parts/stacks.sql" import sample_elements %}
-- The frames of every sample context.
--
-- One row per (context, frame). Join it to `sample_contexts` on `context_id`.
--
-- @column context_id    TEXT    Content id of the context, 16 hex digits; the same in every run and warehouse.
-- @column depth         INTEGER Frames from the context's own function, which is 0.
-- @column function      TEXT    Demangled name, or the GUID if no name is known.
-- @column guid          TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column line_offset   INTEGER Where it calls the next frame, as in `sample_lines`; NULL at depth 0.
-- @column discriminator INTEGER Tells apart the calls of one line; NULL at depth 0.
-- @column is_wrapper    INTEGER 1 if `owner` looks past the function.
-- @column short_name TEXT The name without parameters and template arguments, as `top` prints it. Overloads share it.
CREATE VIEW sample_frames AS
SELECT
  c.context_id,
  json_array_length(c.callers) - element.key AS depth,
  fn.name AS function,
  printf('%016x', fn.guid) AS guid,
  f.line_offset,
  f.discriminator,
  fn.is_wrapper,
  fn.short_name
FROM sample_context c
JOIN json_each({{ sample_elements() }}) element
JOIN function fn ON fn.function_key = coalesce((SELECT function_key FROM sample_frame WHERE frame_key = element.value), c.function_key)
LEFT JOIN sample_frame f ON f.frame_key = element.value;
