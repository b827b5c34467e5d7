{% from "parts/counters.sql" import entry, functions_of_runs %}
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
  (SELECT name FROM function WHERE function_key = coalesce(c.owner_key, c.function_key)) AS owner,
  (SELECT printf('%016x', guid) FROM function WHERE function_key = c.function_key) AS guid,
  json_array_length(c.callers) AS depth,
  printf('%016x', c.path_id) AS path_id,
  (SELECT short_name FROM function WHERE function_key = coalesce(c.owner_key, c.function_key)) AS short_owner
FROM sample_context c;

-- The measures that profiles of whole call stacks name themselves. The `measured_` views read these
-- three on either engine.
CREATE VIEW _run_measures AS
SELECT run_id, name AS measure, total AS amount, unit, position = 0 AS is_default FROM sample_measure;

CREATE VIEW _measure_costs AS
SELECT c.run_id, fn.name AS function, m.name AS measure, c.self, c.inclusive, c.owned, fn.short_name
FROM sample_measure m
JOIN measure_cost c USING (run_id, position)
JOIN function fn USING (function_key);

CREATE VIEW _measure_stacks AS
SELECT
  r.run_id, c.context_id AS stack_id, c.function, c.owner, m.name AS measure,
  (SELECT sum(amounts ->> m.position) FROM sample_amount a WHERE (a.run_id, a.context_key) = (r.run_id, r.context_key)) AS amount,
  c.path_id, c.short_owner
FROM sample_measure m
JOIN sample_record r USING (run_id)
JOIN _sample_contexts c USING (context_key)
WHERE m.name <> 'samples';

-- The measure `counts`, which the `measured_` views read on either engine.
CREATE VIEW _counter_totals AS
SELECT run_id, counts, style FROM counter_run JOIN counter_layout USING (layout_key);

-- The functions that ran.
CREATE VIEW _counter_costs AS
SELECT r.run_id, fn.name AS function, {{ entry(0) }} AS counts, fn.short_name
FROM {{ functions_of_runs() }}
WHERE {{ entry(0) }} NOT NULL;
