-- `stack_frames` and `sample_frames` in one shape.
--
-- One row per (stack or context, frame). Join it to `measured_stacks` on `stack_id`.
--
-- @column stack_id    TEXT    The `stack_id` of a heap run, or the `context_id` of a sample run.
-- @column depth       INTEGER Frames from the leaf, which is 0.
-- @column function    TEXT    Demangled name, or the GUID if no name is known.
-- @column line_offset INTEGER Lines below the function's first line.
-- @column is_wrapper  INTEGER 1 if `owner` looks past the function.
-- @column short_name TEXT The name without parameters and template arguments, as `top` prints it. Overloads share it.
CREATE VIEW measured_frames AS
SELECT stack_id, depth, function, line_offset, is_wrapper, short_name FROM stack_frames
UNION ALL SELECT context_id, depth, function, line_offset, is_wrapper, short_name FROM sample_frames;
