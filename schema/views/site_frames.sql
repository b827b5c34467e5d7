{% from "parts/stacks.sql" import callsites, file, place, sample_elements %}
-- The frames of each run's stacks, with their places in that run's build.
--
-- One row per (run, stack or context, frame). Join it on `run_id` and `stack_id`, and filter on those.
--
-- @column run_id     INTEGER The run.
-- @column stack_id   TEXT    The `stack_id` of a heap run, or the `context_id` of a sample run.
-- @column depth      INTEGER Frames from the leaf, which is 0.
-- @column function   TEXT    Demangled name, or the GUID if no name is known.
-- @column short_name TEXT    The name without parameters and template arguments.
-- @column module     TEXT    File name of the program or library; NULL if unknown.
-- @column file       TEXT    Path as the debug info gives it; NULL if unknown.
-- @column line       INTEGER Line in that file, from 1; NULL if unknown, as for the leaf of a sample context.
CREATE VIEW site_frames AS
SELECT
  run_id,
  stack_id,
  depth,
  name AS function,
  short_name,
  coalesce({{ place("m.name", "site.run_id", "site.frame_key") }}, CASE
    WHEN is_own THEN (SELECT coalesce(executable, program) FROM run WHERE run_id = site.run_id) ELSE library
  END) AS module,
  {{ file("site.run_id", "site.frame_key") }} AS file,
  {{ place("nullif(l.line, 0)", "site.run_id", "site.frame_key") }} + lines_below AS line
FROM (
  SELECT
    u.run_id, u.stack_id, fn.name, fn.short_name, fn.is_own, fn.library,
    coalesce(element.key + link.position, json_array_length(u.elements) - 1 - element.key) AS depth,
    -- A sample run has only the first line of each function.
    coalesce(link.frame_key, (
      SELECT frame_key FROM frame WHERE (function_key, line_offset, column_number, is_inline) = (fn.function_key, 0, 0, 0)
    )) AS frame_key,
    CASE
      WHEN u.leaf_key IS NULL THEN 0
      -- Its offsets have 16 bits and a sign. With probes, they are no lines.
      WHEN NOT (SELECT is_probe_based FROM sample_run WHERE run_id = u.run_id) THEN (caller.line_offset + 32768) % 65536 - 32768
    END AS lines_below
  FROM (
    SELECT a.run_id, s.stack_id, CAST({{ callsites() }} AS TEXT) AS elements, CAST(NULL AS INTEGER) AS leaf_key
    FROM alloc_site a JOIN call_stack s USING (stack_key)
    UNION ALL
    SELECT r.run_id, c.context_id, CAST({{ sample_elements() }} AS TEXT), c.function_key
    FROM sample_record r JOIN sample_context c USING (context_key)
  ) u
  JOIN json_each(u.elements) element
  LEFT JOIN callsite_frame link ON u.leaf_key IS NULL AND link.callsite_key = element.value
  LEFT JOIN sample_frame caller ON u.leaf_key NOT NULL AND caller.frame_key = element.value
  JOIN function fn
    ON fn.function_key = coalesce((SELECT function_key FROM frame WHERE frame_key = link.frame_key), caller.function_key, u.leaf_key)
) site;
