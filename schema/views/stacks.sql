{% from "parts/stacks.sql" import callsites, sample_elements %}
-- Every call stack of a heap run, and every context of a sample run, as one line of text.
--
-- One row per stack. Join it on `stack_id`. `path` takes long to make, so ask for it last: for the few
-- rows that are left after grouping and `LIMIT`.
--
-- @column stack_id TEXT    The `stack_id` of a heap run, or the `context_id` of a sample run.
-- @column path_id  TEXT    Hash of its functions without their lines, 16 hex digits; the same in every build.
-- @column depth    INTEGER Number of frames, inline ones included.
-- @column function TEXT    The leaf function; NULL for a stack without frames.
-- @column owner    TEXT    First function from the leaf that is no wrapper; the leaf if all are.
-- @column path     TEXT    The short names of its functions from the root, joined by ` > `.
CREATE VIEW stacks AS
-- SQLite may copy all of a union before it joins, so the costly columns are outside.
SELECT
  u.stack_id,
  printf('%016x', u.path_id) AS path_id,
  coalesce(
    (SELECT json_array_length({{ callsites() }}) FROM call_stack s WHERE s.stack_key = u.stack_key),
    (SELECT json_array_length(c.callers) + 1 FROM sample_context c WHERE c.context_key = u.context_key)
  ) AS depth,
  (SELECT name FROM function WHERE function_key = u.leaf_key) AS function,
  (SELECT name FROM function WHERE function_key = u.owner_key) AS owner,
  coalesce((
    SELECT group_concat(short_name, ' > ') FROM (
      SELECT fn.short_name
      FROM call_stack s
      CROSS JOIN json_each({{ callsites() }}) element
      CROSS JOIN callsite_frame link ON link.callsite_key = element.value
      CROSS JOIN frame f ON f.frame_key = link.frame_key
      CROSS JOIN function fn ON fn.function_key = f.function_key
      WHERE s.stack_key = u.stack_key AND element.value > 0
      ORDER BY element.key + link.position DESC
    )
  ), (
    SELECT group_concat(short_name, ' > ') FROM (
      SELECT fn.short_name
      FROM sample_context c
      CROSS JOIN json_each({{ sample_elements() }}) element
      CROSS JOIN function fn
        ON fn.function_key = coalesce((SELECT function_key FROM sample_frame WHERE frame_key = element.value), c.function_key)
      WHERE c.context_key = u.context_key
      ORDER BY element.key
    )
  )) AS path
FROM (
  SELECT stack_id, path_id, stack_key, CAST(NULL AS INTEGER) AS context_key, leaf_key, owner_key FROM call_stack
  UNION ALL
  SELECT context_id, path_id, CAST(NULL AS INTEGER), context_key, function_key, CAST(coalesce(owner_key, function_key) AS INTEGER)
  FROM sample_context
) u;
