-- The tables of a run in a Parquet folder, and how each is read from the warehouse. ?1 is the run.
--
-- `@table` gives the file's name and its columns, which the query below it supplies by name. A
-- column is a signed 64-bit integer unless it says otherwise. Ids and counts are unsigned values
-- stored by their bits. A `list` has integers and `texts` has texts. Both arrive here as JSON.
--
-- In a batch of many runs, each table ends with a column `run`, which holds the run's name.
--
-- A new column goes after `@later`. Older files lack it, and it is read as NULL from them. The
-- columns before `@later` never move, since the first release finds them by their place.
--
-- In `alloc_sites`, functions and callsites arrive as their keys, which Rust looks up far faster.
-- `id_bits` turns an id's hex digits into its bits.
-- `anchor_offsets`, `anchor_columns` and `anchor_callees` each give one part of every call in a list.
{% from "parts/stacks.sql" import file, place %}
{% set names = heap_measures | map(attribute="name") | list %}
{% set first_measures = names[:4] %}
{% set later_measures = names[4:] %}
{% set first_statistics = statistics[:25] %}
{% set later_statistics = statistics[25:] %}
{% macro costs(measures, separator) %}
{% for role in ["self", "inclusive", "owned"] %}
{% for measure in measures %}{{ separator }}{{ role }}_{{ measure }}{% endfor %}
{% endfor %}
{% endmacro %}
{% macro of_callers(column) %}
(SELECT json_group_array((SELECT {{ column }} FROM sample_frame JOIN function USING (function_key) WHERE frame_key = value)) FROM json_each(callers))
{%- endmacro %}
{% macro of_measures(value, join="") %}
(SELECT json_group_array({{ value }}) FROM sample_measure m {{ join }} WHERE m.run_id = ?1)
{%- endmacro %}
{% macro of_amounts(value, join="") %}
(SELECT json_group_array({{ value }}) FROM sample_amount a {{ join }} WHERE a.run_id = ?1 AND a.context_key = c.context_key)
{%- endmacro %}
{% macro of_vtables(value) %}
(SELECT json_group_array({{ value }}) FROM counter_vtable v WHERE v.layout_key = c.layout_key)
{%- endmacro %}
{% macro if_counted(samples) %}
CASE WHEN has_samples THEN {{ samples }} END AS {{ samples }}
{%- endmacro %}

-- @table run kind:text format:text source:text digest:text repeat sequence time program:text build_id:text
--   contexts {{ first_measures | join(" ") }} samples is_context_sensitive is_probe_based is_preinlined
--   is_flow_sensitive is_partial has_names
--   @later {{ later_measures | join(" ") }} profiler:text sample_period process:text dump_order
--   timeline_ms:list timeline_owners:list timeline_bytes:list is_coarse estimate:text hosts:list
--   recording:text has_own_time executable:text command:text pid parent_pid exit_status duration_ms max_rss
--   event:text unwinder:text suppressions:text is_cut_short
--   has_samples measure_names:texts measure_units:texts measure_totals:list
--   counts layout:text style binary_ids:texts vtable_guids:list vtable_symbols:texts vtable_names:texts traces_seen traces:list
SELECT
  kind, format, source, run.digest AS digest, repeat, run_id AS sequence, time, program, build_id, coalesce(h.contexts, s.contexts) AS contexts,
  {{ names | join(", ") }}, samples, is_context_sensitive, is_probe_based, is_preinlined,
  is_flow_sensitive, is_partial, has_names, profiler, sample_period, process, dump_order, is_coarse, coalesce(hosts, '[]') AS hosts,
  recording, has_own_time, executable, command, pid, parent_pid, exit_status, duration_ms, max_rss, event, unwinder,
  suppressions, is_cut_short, has_samples,
  -- The measures of a profile of whole call stacks. The default is first.
  {{ of_measures("name") }} AS measure_names,
  {{ of_measures("unit") }} AS measure_units,
  {{ of_measures("total") }} AS measure_totals,
  -- Those of a counter run. Runs with one `layout` have the same functions. Binary ids and the symbols of
  -- vtables are in hex. `traces` has, for each in turn, its weight, its length and its GUIDs.
  counts, nullif(lower(hex(l.digest)), '') AS layout, style, coalesce(binary_ids, '[]') AS binary_ids, traces_seen, traces,
  {{ of_vtables("guid") }} AS vtable_guids,
  {{ of_vtables("hex(name)") }} AS vtable_symbols,
  {{ of_vtables("demangled") }} AS vtable_names,
  (SELECT hex(profile) FROM sample_estimate WHERE run_id = ?1) AS estimate,
  (SELECT json_group_array(time_ms ORDER BY moment) FROM heap_holding WHERE run_id = ?1 AND place = 0) AS timeline_ms,
  (SELECT json_group_array(guid ORDER BY place) FROM heap_holding JOIN function USING (function_key) WHERE run_id = ?1 AND moment = 0) AS timeline_owners,
  -- For each moment in turn, the bytes of all other owners, and then those of each of `timeline_owners`.
  (SELECT json_group_array(bytes ORDER BY moment, place) FROM heap_holding WHERE run_id = ?1) AS timeline_bytes
FROM run LEFT JOIN heap_total h USING (run_id) LEFT JOIN sample_run s USING (run_id)
LEFT JOIN counter_run c USING (run_id) LEFT JOIN counter_layout l USING (layout_key)
WHERE run_id = ?1;

-- @table modules build_id:text name:text is_own
SELECT build_id, module AS name, is_own FROM run_modules WHERE run_id = ?1;

-- @table functions guid canonical_guid name:text linkage_name:text library:text is_own is_wrapper
--   unresolved_build_id:text unresolved_address unresolved_reason:text
--   @later short_name:text
SELECT
  guid, canonical_guid, name, linkage_name, library, is_own, is_wrapper, short_name,
  build_id AS unresolved_build_id, address AS unresolved_address, reason AS unresolved_reason
FROM function LEFT JOIN unresolved_address USING (function_key) LEFT JOIN build USING (build_key)
WHERE function_key IN (
  SELECT function_key FROM run_callsite JOIN callsite_frame USING (callsite_key) JOIN frame USING (frame_key) WHERE run_id = ?1
  UNION SELECT function_key FROM declared_call WHERE run_id = ?1
  UNION SELECT callee_key FROM declared_callee WHERE run_id = ?1
  UNION SELECT function_key FROM declared_site WHERE run_id = ?1
  UNION SELECT function_key FROM counter_run JOIN counter_function USING (layout_key) WHERE run_id = ?1
  UNION SELECT function_key FROM sample_target WHERE run_id = ?1
  UNION SELECT function_key FROM sample_record JOIN sample_context USING (context_key) WHERE run_id = ?1
  UNION SELECT f.function_key FROM sample_record JOIN sample_context USING (context_key), json_each(callers)
    JOIN sample_frame f ON frame_key = value WHERE run_id = ?1
)
ORDER BY name, function_key;

-- @table callsites callsite_id position guid line_offset column_number is_inline is_own
SELECT id_bits(callsite_id) AS callsite_id, position, guid, line_offset, column_number, is_inline, r.is_own
FROM callsite c
JOIN _export_chains USING (callsite_key)
JOIN run_callsite r ON r.run_id = ?1 AND r.callsite_key = c.callsite_key
ORDER BY c.callsite_key, position;

-- @table source_lines build_id:text guid line_offset column_number is_inline file:text line
--   @later file_md5:text
SELECT build_id, guid, line_offset, column_number, is_inline, path AS file, line, file_md5
FROM source_line JOIN build USING (build_key) JOIN source_file USING (file_key)
JOIN frame USING (frame_key) JOIN function USING (function_key)
WHERE build_key IN (SELECT build_key FROM run_module WHERE run_id = ?1)
  AND frame_key IN (
    SELECT frame_key FROM run_callsite JOIN callsite_frame USING (callsite_key) WHERE run_id = ?1
    UNION ALL
    SELECT frame_key FROM sample_cost JOIN frame USING (function_key) WHERE run_id = ?1 AND line_offset = 0 AND column_number = 0
  )
ORDER BY build_key, frame_key;

-- @table alloc_sites stack_id context_id leaf_guid owner_guid allocator:text callsites:list
--   {{ first_statistics | join(" ") }}
--   @later {{ later_statistics | join(" ") }} timeline:list path_id owner_file:text owner_line
SELECT
  id_bits(stack_id) AS stack_id,
  a.context_id,
  leaf_key AS leaf_guid,
  owner_key AS owner_guid,
  path_id,
  {{ file("?1", "owner_frame_key") }} AS owner_file,
  {{ place("nullif(l.line, 0)", "?1", "owner_frame_key") }} AS owner_line,
  (SELECT name FROM allocator WHERE allocator_key = a.allocator_key) AS allocator,
  callsites || coalesce((SELECT callsites FROM stack_trunk t WHERE t.trunk_key = call_stack.trunk_key), '') AS callsites,
  -- Pairs of a moment, which is an index into the run's `timeline_ms`, and the bytes held from then on.
  (SELECT changes FROM site_timeline t WHERE t.run_id = ?1 AND t.stack_key = a.stack_key) AS timeline,
  {{ statistics | join(", ") }}
FROM _export_sites a CROSS JOIN call_stack USING (stack_key)
WHERE run_id = ?1;

-- @table histograms stack_id counts:list
SELECT id_bits(stack_id) AS stack_id, counts FROM access_histogram JOIN call_stack USING (stack_key) WHERE run_id = ?1;

-- @table calls guid callsite_id is_declared callees:list
SELECT (SELECT guid FROM function WHERE function_key = c.function_key) AS guid, id_bits(callsite_id) AS callsite_id, is_declared, (
  SELECT json_group_array((SELECT guid FROM function WHERE function_key = d.callee_key)) FROM declared_callee d
  WHERE (d.run_id, d.function_key, d.callsite_key) = (c.run_id, c.function_key, c.callsite_key)
) AS callees
FROM _calls c JOIN callsite USING (callsite_key)
WHERE run_id = ?1;

-- @table declared_sites stack_id guid
SELECT id_bits(stack_id) AS stack_id, guid FROM _export_declared_sites JOIN call_stack USING (stack_key) WHERE run_id = ?1;

-- @table data_accesses symbol:text literal_hash access_count locations:text
SELECT symbol, literal_hash, access_count, locations FROM data_access WHERE run_id = ?1 ORDER BY position;

-- @table call_lists build_id:text guid line line_offsets:list columns:list callees:list
SELECT build_id, guid, line, anchor_offsets(anchors) AS line_offsets, anchor_columns(anchors) AS columns, anchor_callees(anchors) AS callees
FROM call_list JOIN build USING (build_key) JOIN function USING (function_key)
WHERE build_key IN (SELECT build_key FROM run_module WHERE run_id = ?1 AND is_own) AND function_key IN (
  SELECT function_key FROM run_callsite JOIN callsite_frame USING (callsite_key) JOIN frame USING (frame_key) WHERE run_id = ?1
);

-- @table function_costs guid{{ costs(first_measures, " ") }}
--   @later{{ costs(later_measures, " ") }}
--   place counter_guid counter_name:text counter_name_bytes:list hash counters value_sites:list counts:list bitmap:list targets:list
SELECT guid{{ costs(names, ", ") }}
-- A counter run has the columns from `place` on instead, which `src/parquet/counter_rows.rs` fills. A name is in
-- bytes only if it is not UTF-8. `counts` lacks its last zeros. `targets` has a kind, site, value and count for each.
FROM function_cost JOIN function USING (function_key)
WHERE run_id = ?1;

-- @table sample_records context_id guid caller_guids:list caller_offsets:list caller_discriminators:list
--   total head checksum attributes self_samples
--   @later path_id part_offsets:list amounts:list tag_counts:list tag_keys:texts tag_values:texts
SELECT
  id_bits(context_id) AS context_id,
  (SELECT guid FROM function WHERE function_key = c.function_key) AS guid,
  {{ of_callers("guid") }} AS caller_guids,
  {{ of_callers("line_offset") }} AS caller_offsets,
  {{ of_callers("discriminator") }} AS caller_discriminators,
  {{ if_counted("total") }}, {{ if_counted("self_samples") }},
  head, checksum, attributes, path_id,
  -- In a run with measures, a record has a part for each line and set of tags. These lists have, for each part
  -- in turn: its line offset, its amount of each measure, the number of its tags, and those tags.
  {{ of_amounts("line_offset") }} AS part_offsets,
  {{ of_amounts("json(amounts)") }} AS amounts,
  {{ of_amounts("(SELECT count(*) FROM json_each(tags))", "CROSS JOIN tag_set USING (tag_set_key)") }} AS tag_counts,
  {% for field in ["key", "value"] %}
  {{ of_amounts(field, "CROSS JOIN tag_set USING (tag_set_key) CROSS JOIN json_each(tags)") }} AS tag_{{ field }}s{{ "" if loop.last else "," }}
  {% endfor %}
FROM sample_run CROSS JOIN sample_record USING (run_id) CROSS JOIN sample_context c USING (context_key)
WHERE run_id = ?1;

-- @table sample_lines context_id line_offset discriminator samples
SELECT id_bits(context_id) AS context_id, line_offset, discriminator, samples
FROM sample_line CROSS JOIN sample_context USING (context_key)
WHERE run_id = ?1;

-- @table sample_targets context_id line_offset discriminator samples guid is_vtable
SELECT id_bits(context_id) AS context_id, line_offset, discriminator, samples, (SELECT guid FROM function WHERE function_key = t.function_key) AS guid, is_vtable
FROM sample_target t CROSS JOIN sample_context USING (context_key)
WHERE run_id = ?1;

-- @table sample_costs guid self_samples inclusive_samples owned_samples
--   @later self_amounts:list inclusive_amounts:list owned_amounts:list
{% set own_cost = "LEFT JOIN measure_cost o ON (o.run_id, o.position, o.function_key) = (?1, m.position, c.function_key)" %}
SELECT
  {% for role in ["self", "inclusive", "owned"] %}
  {{ if_counted(role ~ "_samples") }},
  {{ of_measures("coalesce(o.%s, 0)" | format(role), own_cost) }} AS {{ role }}_amounts,
  {% endfor %}
  -- Those lists have an amount for each measure of the run, but 0 for `samples`.
  guid
FROM sample_run CROSS JOIN sample_cost c USING (run_id) JOIN function USING (function_key)
WHERE run_id = ?1;

-- @table sample_symbols symbol:text
SELECT symbol FROM sample_symbols WHERE run_id = ?1;
