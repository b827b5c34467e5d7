{% from "parts/numbers.sql" import clamped %}
{% from "parts/stacks.sql" import callsites, file, place %}
-- What DuckDB reads from a warehouse, where a public view will not do as it is.
--
-- `@source` gives a name, how the rows are divided for reading, and the columns, which are integers
-- unless they say otherwise. Without any, they are those of the public view of that name. DuckDB reads
-- the first column even to count rows. Where the rows have a `stack_key`, the columns `function`,
-- `owner` and `short_owner` are looked up by it outside SQLite, which is several times as fast.

-- @source alloc_sites sites
{% set owner_frame = "(SELECT owner_frame_key FROM call_stack WHERE stack_key = a.stack_key)" %}
SELECT
  run_id,
  stack_key,
  (SELECT stack_id FROM call_stack WHERE stack_key = a.stack_key) AS stack_id,
  CASE WHEN context_id IS NOT NULL THEN printf('%016x', context_id) END AS context_id,
  (SELECT name FROM allocator WHERE allocator_key = a.allocator_key) AS allocator,
  {% for name in statistics %}
  {{ clamped(name) }} AS {{ name }},
  {% endfor %}
  (SELECT printf('%016x', path_id) FROM call_stack WHERE stack_key = a.stack_key) AS path_id,
  {{ file("a.run_id", owner_frame) }} AS file,
  {{ place("nullif(l.line, 0)", "a.run_id", owner_frame) }} AS line
FROM _export_sites a

-- @source heap_stacks stacks stack_id:text path_id:text depth function:text owner:text callsites:text
SELECT
  stack_key,
  stack_id,
  printf('%016x', path_id) AS path_id,
  json_array_length({{ callsites() }}) AS depth,
  {{ callsites() }} AS callsites
FROM call_stack s

-- @source site_stacks sites run_id stack_id:text callsites:text
SELECT run_id, stack_key, stack_id, {{ callsites() }} AS callsites
FROM alloc_site CROSS JOIN call_stack s USING (stack_key)

-- @source chain_frames whole callsite_key position function:text linkage_name:text guid:text line_offset column_number is_inline unresolved:text is_wrapper short_name:text
SELECT
  callsite_key, position, name AS function, linkage_name, printf('%016x', guid) AS guid, line_offset, column_number,
  is_inline, reason AS unresolved, is_wrapper, short_name
FROM callsite_frame
JOIN frame USING (frame_key)
JOIN function USING (function_key)
LEFT JOIN unresolved_address USING (function_key)

-- @source chain_places runs run_id callsite_key position function:text short_name:text module:text file:text line
SELECT
  r.run_id,
  callsite_key,
  position,
  fn.name AS function,
  short_name,
  coalesce({{ place("m.name", "r.run_id", "f.frame_key") }}, CASE
    WHEN fn.is_own THEN (SELECT coalesce(executable, program) FROM run WHERE run_id = r.run_id) ELSE library
  END) AS module,
  {{ file("r.run_id", "f.frame_key") }} AS file,
  {{ place("nullif(l.line, 0)", "r.run_id", "f.frame_key") }} AS line
FROM run_callsite r
JOIN callsite_frame USING (callsite_key)
JOIN frame f USING (frame_key)
JOIN function fn USING (function_key)

-- @source sample_stacks whole stack_id:text path_id:text depth function:text owner:text path:text
SELECT s.* FROM sample_context CROSS JOIN stacks s ON s.stack_id = context_id

-- @source sample_site_frames runs run_id stack_id:text depth function:text short_name:text module:text file:text line
SELECT * FROM site_frames WHERE run_id = (SELECT run_id FROM sample_run WHERE run_id = ?1)

-- @source run_measures whole run_id measure:text amount unit:text is_default
SELECT * FROM _run_measures

-- @source measure_costs runs run_id function:text measure:text self inclusive owned short_name:text
SELECT * FROM _measure_costs

-- @source measure_stacks runs run_id stack_id:text function:text owner:text measure:text amount path_id:text short_owner:text
SELECT * FROM _measure_stacks

-- @source counter_totals whole run_id counts style
SELECT * FROM _counter_totals

-- @source counter_costs runs run_id function:text counts short_name:text
SELECT * FROM _counter_costs
