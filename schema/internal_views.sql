{% from "parts/sites.sql" import statistic %}
-- Views that the program itself reads. They hold keys and exact bits, and may change.

-- The statistics of each (run, stack), unclamped. SQLite skips the join where no detail is read.
CREATE VIEW _export_sites AS
SELECT
  a.run_id,
  a.stack_key,
  CASE
    WHEN d.has_other_context THEN d.other_context_id
    ELSE (SELECT context_id FROM call_stack s WHERE s.stack_key = a.stack_key)
  END AS context_id,
  d.allocator_key,
  {% for name in statistics %}
  {{ statistic(name) }} AS {{ name }}{{ "" if loop.last else "," }}
  {% endfor %}
FROM alloc_site a
LEFT JOIN site_detail d USING (detail_key);

-- Each (run, function, callsite) at which the function calls another: those that an import listed,
-- and those that follow from the run's stacks.
CREATE VIEW _calls AS
SELECT run_id, function_key, callsite_key, r.is_own, 1 AS is_declared
FROM declared_call JOIN run_callsite r USING (run_id, callsite_key)
UNION ALL
SELECT r.run_id, f.function_key, r.callsite_key, r.is_own, 0 AS is_declared
FROM run_callsite r
JOIN callsite_frame link ON link.callsite_key = r.callsite_key AND link.position >= r.first_caller
JOIN frame f ON f.frame_key = link.frame_key
WHERE NOT EXISTS (
    SELECT 1 FROM declared_call d
    WHERE (d.run_id, d.function_key, d.callsite_key) = (r.run_id, f.function_key, r.callsite_key)
  )
  -- A function that was inlined into itself counts once.
  AND NOT EXISTS (
    SELECT 1 FROM callsite_frame later CROSS JOIN frame USING (frame_key)
    WHERE later.callsite_key = r.callsite_key AND later.position > link.position
      AND frame.function_key = f.function_key
  );

CREATE VIEW _export_stacks AS
SELECT stack_key, callsites, trunk_key FROM call_stack;

-- The frames of each callsite.
CREATE VIEW _export_chains AS
SELECT c.callsite_key, c.position, fn.guid, f.line_offset, f.column_number, f.is_inline
FROM callsite_frame c
JOIN frame f USING (frame_key)
JOIN function fn USING (function_key);

CREATE VIEW _export_declared_sites AS
SELECT run_id, stack_key, guid FROM declared_site JOIN function USING (function_key);

-- One row per callee, or one with NULL for a call site without any.
CREATE VIEW _export_declared_calls AS
SELECT
  c.run_id,
  (SELECT guid FROM function WHERE function_key = c.function_key) AS guid,
  c.callsite_key,
  (SELECT guid FROM function WHERE function_key = d.callee_key) AS callee_guid
FROM declared_call c
LEFT JOIN declared_callee d USING (run_id, function_key, callsite_key);

CREATE VIEW _export_sample_records AS
SELECT r.run_id, r.context_key, c.function_key, c.callers, r.total, r.head, r.checksum, r.attributes
FROM sample_record r
CROSS JOIN sample_context c USING (context_key);

CREATE VIEW _export_sample_lines AS
SELECT * FROM sample_line;

CREATE VIEW _export_sample_targets AS
SELECT * FROM sample_target;

-- Contexts under their names, which a later run may reveal.
CREATE VIEW _sample_contexts AS
SELECT
  c.context_key,
  c.context_id,
  coalesce((
    SELECT group_concat((
      SELECT coalesce(caller.linkage_name, caller.name) || ':' || f.line_offset
        || CASE WHEN f.discriminator THEN '.' || f.discriminator ELSE '' END || ' @ '
      FROM sample_frame f
      JOIN function caller USING (function_key)
      WHERE f.frame_key = element.value
    ), '')
    FROM json_each(c.callers) element
  ), '') || (SELECT coalesce(linkage_name, name) FROM function WHERE function_key = c.function_key) AS context,
  (SELECT name FROM function WHERE function_key = c.function_key) AS function,
  coalesce(
    (SELECT name FROM function WHERE function_key = c.function_key AND NOT is_wrapper),
    (
      SELECT caller.name
      FROM json_each(c.callers) element
      CROSS JOIN sample_frame f ON f.frame_key = element.value
      CROSS JOIN function caller USING (function_key)
      WHERE NOT caller.is_wrapper
      ORDER BY element.key DESC
    ),
    (SELECT name FROM function WHERE function_key = c.function_key)
  ) AS owner,
  (SELECT printf('%016x', guid) FROM function WHERE function_key = c.function_key) AS guid,
  json_array_length(c.callers) AS depth
FROM sample_context c;

-- Whether the patterns make each function a wrapper. An address with neither debug info nor
-- a symbol counts as one, since its name would tell nobody anything.
CREATE VIEW _wrappers AS
SELECT
  fn.function_key,
  CASE
    WHEN fn.linkage_name IS NULL AND EXISTS (
      SELECT 1 FROM unresolved_address u WHERE u.function_key = fn.function_key AND u.reason <> 'program without symbols'
    ) THEN 1
    WHEN fn.library NOT NULL AND EXISTS (
      SELECT 1 FROM wrapper_pattern p WHERE p.scope = 'library' AND fn.library GLOB p.pattern
    ) THEN 1
    ELSE EXISTS (
      SELECT 1
      -- As a row of its own, this is computed once, and not for each pattern.
      FROM (
        SELECT
          -- Without the tag that keeps namesakes apart.
          CASE WHEN substr(fn.name, -10, 2) = ' #' THEN substr(fn.name, 1, length(fn.name) - 10) ELSE fn.name END AS plain_name,
          substr(fn.name, 1, instr(fn.name, '/')) AS first_folder
      )
      CROSS JOIN wrapper_pattern p
      WHERE p.scope IN ('function', coalesce(fn.language, 'c')) AND (
        plain_name GLOB p.pattern
          -- The Go module `go.example.org/x` is not in the standard library's folder `go`.
          AND NOT (p.scope = 'go' AND first_folder GLOB '*.*' AND first_folder NOT GLOB '*[[]*')
        -- A function may be named with its tag, or without its parameters.
        OR NOT p.is_builtin AND p.scope = 'function'
          AND (p.pattern IN (fn.name, plain_name) OR fn.name GLOB p.pattern || '(*')
      )
    )
  END AS is_wrapper
FROM function fn;
