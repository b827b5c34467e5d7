-- The public views of memprof-db, over a Parquet folder. In a stock DuckDB client:
--
--   SET VARIABLE memprof_folder = 'path/to/folder';
--   .read path/to/folder/views.sql
--
-- The views show the runs and labels that the folder has when this is read. Unlike `memprof-db`, this
-- checks no checksums. If `compact` deletes a file meanwhile, queries fail, and the client must be started again.
--
-- An export replaces a folder's copy of this file, unless that has a higher revision. Raise the
-- number with any change here or in the `measured_` views.
-- @revision 14

-- @part paths
-- The brackets keep `[`, `*` and `?` in a path from being a pattern.
CREATE MACRO _escaped(path) AS regexp_replace(path, '[\[*?]', '[\0]', 'g');

-- @part log
-- The highest index, and the entries of the log above it.
CREATE TABLE _log_files AS
WITH found AS (
  SELECT file, unnest(regexp_extract(file, '(?s)^(.*/)(index|log)/(\d{12})\.parquet$', ['folder', 'part', 'digits']))
  FROM glob(_escaped(coalesce(getvariable('memprof_folder'), '.')) || '/[il]*/*.parquet')
), numbered AS (
  SELECT *, digits::BIGINT AS entry, coalesce(max(digits::BIGINT) FILTER (part = 'index') OVER (), 0) AS indexed
  FROM found WHERE digits <> ''
)
SELECT file, folder, entry, indexed FROM numbered WHERE CASE part WHEN 'index' THEN entry = indexed ELSE entry > indexed END;

SET VARIABLE memprof_log = (
  SELECT CASE
    WHEN count(*) = 0 THEN error('there is no log here; set the variable memprof_folder to a folder that memprof-db wrote')
    WHEN count(*) FILTER (entry > indexed) <> max(entry - indexed) THEN error('an entry of the log is missing; start again, or restore it')
    ELSE list(_escaped(file))
  END
  FROM _log_files
);

CREATE TABLE _changes AS
SELECT change, run, number, folder || batch AS batch, key, value, changed_at, tables, build_id, entry
FROM read_parquet(getvariable('memprof_log'), hive_partitioning = false, filename = 'file', union_by_name = true)
JOIN _log_files USING (file);

-- Of the rows for one run or batch, that of the highest entry wins. For a label or a removal, the latest change does.
CREATE TABLE _logged_runs AS
SELECT run, number AS run_id, batch, build_id AS run_build_id
FROM (SELECT DISTINCT ON (run) * FROM _changes WHERE change = 'run' ORDER BY run, entry DESC)
WHERE batch IS NOT NULL AND run NOT IN (
  SELECT run FROM _changes WHERE change = 'presence' GROUP BY run HAVING arg_max(value, (changed_at, value)) = 'removed'
);

CREATE TABLE _logged_labels AS
FROM (
  SELECT DISTINCT ON (run, key) run, key, value FROM _changes WHERE change = 'label'
  ORDER BY run, key, changed_at DESC, value DESC NULLS LAST
)
WHERE value IS NOT NULL;

CREATE TABLE _logged_tables AS
SELECT batch, unnest(arg_max(tables, entry)) AS name FROM _changes WHERE change = 'batch' GROUP BY batch;

-- @part variables
-- The files of each table, in the batches that runs are read from.
SET VARIABLE memprof_files = (
  SELECT coalesce(map(list(name), list(files)), MAP {})
  FROM (
    SELECT name, list(_escaped(batch || '/' || name || '.parquet') ORDER BY batch) AS files
    FROM _logged_tables WHERE batch IN (SELECT batch FROM _logged_runs) GROUP BY name
  )
);

-- @part macros
CREATE MACRO hex_id(id) AS printf('%08x%08x', (id >> 32) & 4294967295, id & 4294967295);
CREATE MACRO clamped(bits) AS CASE WHEN bits < 0 THEN 9223372036854775807 ELSE bits END;
CREATE MACRO capped(total) AS CASE WHEN total >= 9223372036854775807 THEN 9223372036854775807 ELSE total::BIGINT END;
CREATE MACRO clamped_sum(amount) AS capped(sum(amount));
CREATE MACRO quotient(dividend, divisor) AS dividend // divisor;
CREATE MACRO unixepoch(moment) AS epoch(strptime(moment, '%Y-%m-%dT%H:%M:%SZ'))::BIGINT;
CREATE MACRO shared_length(a, b) AS
  coalesce(list_position([a[i] = b[i] FOR i IN range(1, least(length(a), length(b)) + 1)], false) - 1, least(length(a), length(b)));
CREATE MACRO is_cold(allocs, lifetime, density, cold_lifetime, cold_density) AS CASE
  WHEN allocs::DOUBLE + lifetime + density + cold_lifetime + cold_density IS NULL THEN NULL
  WHEN least(allocs, lifetime, density, cold_lifetime, cold_density) < 0 THEN error('is_cold() takes no number below 0')
  ELSE allocs > 0 AND density::FLOAT / allocs::FLOAT / 100::FLOAT < cold_density::DOUBLE::FLOAT
    AND lifetime::FLOAT / allocs::FLOAT >= (cold_lifetime::DOUBLE * 1000)::FLOAT
END;
CREATE MACRO context_class(allocs, lifetime, density) AS CASE WHEN is_cold(allocs, lifetime, density, 200, 0.05) THEN 'cold' ELSE 'notcold' END;
CREATE MACRO percentile(x, p) AS quantile_cont(x::DOUBLE, CASE WHEN p BETWEEN 0 AND 100 THEN p / 100 END);
CREATE MACRO regexp(pattern, text) AS regexp_matches(text::VARCHAR, pattern);
-- Outside their domains these are NULL, as in SQLite. DuckDB's own fail there, or give NaN.
{% for name, domain in [("ln", "x > 0"), ("log2", "x > 0"), ("log10", "x > 0"), ("sqrt", "x >= 0"), ("asin", "abs(x) <= 1"), ("acos", "abs(x) <= 1"), ("atanh", "abs(x) <= 1"), ("acosh", "x >= 1")] %}
CREATE MACRO {{ name }}(x) AS system.main.{{ name }}(CASE WHEN {{ domain }} THEN x END);
{% endfor %}
CREATE MACRO log(x) AS log10(x), (base, x) AS ln(x) / ln(CASE WHEN base > 1 THEN base END);
{% for name in ["pow", "power"] %}
CREATE MACRO {{ name }}(x, y) AS nullif(system.main.pow(x, y), 'NaN'::DOUBLE);
{% endfor %}
CREATE MACRO mod(x, y) AS x::DOUBLE % nullif(y, 0);

-- @part views
-- A query for every column of a table, without rows. Older files lack some columns, and a table may have no file at all.
CREATE MACRO _empty(name) AS 'SELECT ' || CASE name
{% for table, columns in tables %}
  WHEN '{{ table }}' THEN '{% for column, type in columns %}NULL::{{ type }} AS {{ column }}, {% endfor %}'
{% endfor %}
END || 'NULL::VARCHAR AS run, NULL::VARCHAR AS filename WHERE false';
-- Hive partitioning would make a column of every `key=value` in the folder's own path too.
CREATE MACRO _read(name) AS TABLE FROM query(_empty(name) || CASE
  WHEN getvariable('memprof_files')[name] IS NULL THEN ''
  ELSE ' UNION ALL BY NAME FROM read_parquet(getvariable(''memprof_files'')[''' || name || '''],
    hive_partitioning = false, filename = true, union_by_name = true)'
END);
-- The files in the folder of one run have no column `run`, so their `tag` is empty.
CREATE MACRO _rows(name) AS TABLE SELECT * EXCLUDE (run), coalesce(run, '') AS tag FROM _read(name);
CREATE VIEW _holders AS
SELECT * REPLACE (batch || '/' AS batch), CASE WHEN regexp_matches(batch, '/run=[^/]*$') THEN '' ELSE run END AS tag FROM _logged_runs;
CREATE MACRO _files(name) AS TABLE
SELECT * EXCLUDE (filename, tag)
FROM _rows(name) JOIN (SELECT batch || name || '.parquet' AS filename, tag, run FROM _holders) USING (filename, tag);

-- The GUID of a symbol: the first eight bytes of its MD5, the lowest first.
CREATE MACRO _guid(symbol) AS (md5_number(symbol) % 18446744073709551616)::UBIGINT::BIT::BIGINT;
CREATE MACRO _without_copy_marks(symbol) AS regexp_replace(symbol, '(\.part\.[^.]*)?(\.llvm\.[^.]*)?$', '');
CREATE MACRO _without_path_hash(symbol) AS regexp_replace(symbol, '\.__uniq\.[^.]*', '');

-- Each view from here to `_tagged_functions` reads the one before just once. DuckDB would make a CTE of
-- a repeat, and fails on a CTE in a view that a correlated subquery reads.
CREATE VIEW _written_functions AS
SELECT
  *,
  coalesce(contains(linkage_name, '.__uniq.'), false) AS is_unique,
  _without_path_hash(_without_copy_marks(linkage_name)) AS stem,
  _without_path_hash(regexp_replace(name, ' #[0-9a-f]{8}$', '')) AS untagged
FROM (
  SELECT unnest(arg_min(f, (linkage_name IS NULL, -is_own, short_name IS NULL, run))), list(DISTINCT hash(coalesce(run_build_id, run))) AS builds
  FROM (
    SELECT * EXCLUDE (filename, tag)
    FROM _rows('functions')
    JOIN (SELECT batch || 'functions.parquet' AS filename, tag, run, run_build_id FROM _holders) USING (filename, tag)
  ) f
  GROUP BY guid
);

-- `_ZL1fv.__uniq.N` is C's `f` if a build without unique names has shown `f` in that module, and none `_ZL1fv`.
CREATE VIEW _functions_by_language AS
SELECT * EXCLUDE (identifier, is_c) REPLACE (
  CASE WHEN is_c THEN identifier ELSE stem END AS stem,
  CASE WHEN is_c THEN identifier ELSE untagged END AS untagged
)
FROM (
  SELECT
    *,
    is_unique AND regexp_matches(stem, '^_ZL\d\w+$') AND identifier <> '' AND (
      identifier = untagged
      OR bool_or(NOT is_unique AND stem = identifier) OVER (PARTITION BY identifier, library)
        AND bool_and(is_unique) OVER (PARTITION BY stem, library)
    ) AS is_c
  FROM (SELECT *, regexp_extract(untagged, '^(\w+)(\([^:&<]*\))?$', 1) AS identifier FROM _written_functions)
);

-- Earlier releases wrote `f.__uniq.N` as a function of its own, so its GUIDs are derived here.
-- `own_guid` tells it from other static functions of its name.
CREATE VIEW _known_functions AS
SELECT
  * EXCLUDE (stem) REPLACE (CASE WHEN is_unique THEN _guid(stem) ELSE canonical_guid END AS canonical_guid),
  CASE WHEN is_unique THEN _guid(_without_copy_marks(linkage_name)) ELSE canonical_guid END AS own_guid
FROM _functions_by_language;

-- Static functions of one name are different functions, or twins, only if one build has both.
CREATE VIEW _functions_with_twins AS
SELECT DISTINCT ON (guid) * EXCLUDE (build, has_twin), is_unique AND bool_or(has_twin) OVER (PARTITION BY own_guid) AS is_twin
FROM (
  SELECT *, min(own_guid) OVER in_build <> max(own_guid) OVER in_build AS has_twin
  FROM (
    SELECT * EXCLUDE (builds, may_be_twin), unnest(CASE WHEN may_be_twin THEN builds ELSE builds[:1] END) AS build
    FROM (
      SELECT *, min(own_guid) OVER copies <> max(own_guid) OVER copies AS may_be_twin
      FROM _known_functions
      WINDOW copies AS (PARTITION BY canonical_guid)
    )
  )
  WINDOW in_build AS (PARTITION BY canonical_guid, build)
);

-- Each warehouse tags the symbols whose printed names agree, but only among those that it knows.
-- Rust's symbols keep the name that they came with.
CREATE VIEW _tagged_functions AS
SELECT * EXCLUDE (untagged, takes_tag, is_unique, is_twin, own_guid) REPLACE (
  CASE
    WHEN is_twin THEN untagged || ' #' || left(hex_id(own_guid), 8)
    WHEN takes_tag AND min(canonical_guid) OVER namesakes <> max(canonical_guid) OVER namesakes
    THEN untagged || ' #' || left(hex_id(canonical_guid), 8)
    WHEN bool_or(is_unique) OVER namesakes THEN untagged
    WHEN takes_tag AND bool_or(name <> untagged) OVER namesakes THEN untagged || ' #' || left(hex_id(canonical_guid), 8)
    ELSE name
  END AS name
)
FROM (
  SELECT
    *,
    -- A name that another profiler printed may well stand for a known symbol.
    NOT regexp_matches(linkage_name, '^(_R|_ZN.*17h[0-9a-f]{16}E)') AND linkage_name <> untagged AS takes_tag
  FROM _functions_with_twins
)
WINDOW namesakes AS (PARTITION BY untagged, takes_tag);

CREATE VIEW run_labels AS SELECT run_id, key, value FROM _logged_labels JOIN _logged_runs USING (run);

-- Each run has its own copy of these.
CREATE VIEW _functions AS FROM _tagged_functions;
CREATE VIEW _callsites AS SELECT DISTINCT * EXCLUDE (run, is_own) FROM _files('callsites');
CREATE VIEW _source_lines AS SELECT * EXCLUDE (run, file_md5), max(file_md5) AS file_md5 FROM _files('source_lines') GROUP BY ALL;
CREATE VIEW wrapper_patterns AS SELECT '' AS scope, '' AS pattern, 0 AS is_builtin WHERE false;
CREATE VIEW ingest_log AS
SELECT 0 AS job_id, '' AS started, '' AS finished, '' AS source, '' AS outcome, 0 AS run_id, '' AS message WHERE false;

-- A join on the file's name lets DuckDB skip the files of runs that a query does not want.
CREATE MACRO _of_runs(name) AS TABLE
SELECT * EXCLUDE (filename, tag)
FROM _rows(name)
JOIN (SELECT batch || name || '.parquet' AS filename, tag, run, run_id FROM _holders) USING (filename, tag);

CREATE VIEW runs AS
SELECT
  run_id, kind, source, strftime(make_timestamp(time * 1000000), '%Y-%m-%dT%H:%M:%SZ') AS time,
  regexp_replace(program, '(.)-[0-9a-fA-F]{16}$', '\1') AS program, build_id, format, digest,
  coalesce(profiler, CASE WHEN kind = 'heap' THEN 'memprof' WHEN format = 'perf script' THEN 'perf' END) AS profiler,
  sample_period, process, dump_order,
  (process IS NOT NULL AND row_number() OVER (PARTITION BY process ORDER BY dump_order DESC, run_id DESC) > 1)::BIGINT AS is_superseded,
  coalesce(is_coarse, 0) AS is_coarse,
  min(run_id) OVER (PARTITION BY coalesce(recording, process || coalesce(build_id, ''), run)) AS recording_id,
  command, pid, parent_pid, exit_status, duration_ms, max_rss, event, unwinder, suppressions, is_cut_short,
  -- Files from before runs had recordings lack both.
  CASE WHEN has_own_time IS NULL THEN program ELSE executable END AS executable,
  coalesce(has_own_time, 0) AS has_own_time
FROM _of_runs('run');
CREATE VIEW run_modules AS SELECT run_id, build_id, name AS module, is_own FROM _of_runs('modules');
CREATE VIEW functions AS
SELECT name AS function, linkage_name, hex_id(guid) AS guid, hex_id(canonical_guid) AS canonical_guid, library, is_wrapper, short_name
FROM _functions;

CREATE VIEW alloc_sites AS
SELECT
  run_id,
  hex_id(stack_id) AS stack_id,
  hex_id(context_id) AS context_id,
  leaf.name AS function,
  owner.name AS owner,
  allocator,
  {% for statistic in statistics %}
  clamped({{ statistic }}) AS {{ statistic }},
  {% endfor %}
  hex_id(path_id) AS path_id,
  owner.short_name AS short_owner,
  owner_file AS file,
  owner_line AS line
FROM _of_runs('alloc_sites')
LEFT JOIN _functions leaf ON leaf.guid = leaf_guid
LEFT JOIN _functions owner ON owner.guid = owner_guid;

CREATE VIEW stack_frames AS
WITH elements AS (
  SELECT stack_id, unnest(callsites) AS callsite_id, generate_subscripts(callsites, 1) AS place
  FROM (SELECT DISTINCT ON (stack_id) stack_id, callsites FROM (SELECT hex_id(stack_id) AS stack_id, callsites FROM _files('alloc_sites')))
), frames AS (
  SELECT *, row_number() OVER (PARTITION BY stack_id ORDER BY place, position) - 1 AS depth
  FROM elements JOIN _callsites USING (callsite_id)
)
SELECT
  stack_id, depth, name AS function, linkage_name, hex_id(guid) AS guid, line_offset, column_number, is_inline,
  unresolved_reason AS unresolved, is_wrapper, short_name
FROM frames JOIN _functions USING (guid);

CREATE VIEW function_costs AS
SELECT
  run_id,
  name AS function,
  hex_id(guid) AS guid,
  {% for measure in heap_measures %}
  clamped(self_{{ measure.name }}) AS self_{{ measure.name }},
  clamped(inclusive_{{ measure.name }}) AS inclusive_{{ measure.name }},
  clamped(owned_{{ measure.name }}) AS owned_{{ measure.name }},
  {% endfor %}
  short_name
FROM _of_runs('function_costs') JOIN _functions USING (guid)
WHERE place IS NULL;

CREATE VIEW context_classes AS
SELECT run_id, context_id, context_class(alloc_count, total_lifetime, total_lifetime_access_density) AS class, * EXCLUDE (run_id, context_id)
FROM (
  SELECT
    run_id,
    context_id,
    min(owner) AS owner,
    capped(sum(total_size)::DOUBLE) AS total_size,
    capped(sum(alloc_count)::DOUBLE) AS alloc_count,
    capped(sum(total_lifetime)::DOUBLE) AS total_lifetime,
    capped(coalesce(sum(coalesce(total_lifetime_access_density, 1000::HUGEINT * alloc_count)), 0)::DOUBLE) AS total_lifetime_access_density
  FROM alloc_sites
  WHERE context_id IS NOT NULL AND run_id IN (SELECT run_id FROM runs WHERE profiler IN ('memprof', 'dhat'))
  GROUP BY run_id, context_id
);

CREATE VIEW heap_totals AS
SELECT
  run_id,
  contexts,
  {% for measure in heap_measures %}
  clamped({{ measure.name }}) AS {{ measure.name }}{{ "" if loop.last else "," }}
  {% endfor %}
FROM _of_runs('run') WHERE kind = 'heap';

CREATE VIEW heap_timeline AS
SELECT
  run_id, cell // width AS moment, clamped(timeline_ms[cell // width + 1]) AS time_ms,
  coalesce(name, '[other]') AS owner, clamped(bits) AS bytes
FROM (
  SELECT
    run_id, timeline_ms, timeline_owners, len(timeline_owners) + 1 AS width,
    unnest(timeline_bytes) AS bits, generate_subscripts(timeline_bytes, 1) - 1 AS cell
  FROM _of_runs('run')
)
LEFT JOIN _functions ON guid = timeline_owners[cell % width];

CREATE VIEW callsites AS
SELECT c.run_id, name AS function, hex_id(c.guid) AS guid, hex_id(c.callsite_id) AS callsite_id, used.is_own
FROM _of_runs('calls') c
JOIN _functions fn ON fn.guid = c.guid
JOIN _files('callsites') used ON used.run = c.run AND used.callsite_id = c.callsite_id AND used.position = 0;

CREATE VIEW callsite_frames AS
SELECT hex_id(callsite_id) AS callsite_id, position AS depth, name AS function, hex_id(guid) AS guid, line_offset, column_number, is_inline
FROM _callsites JOIN _functions USING (guid);

CREATE VIEW callsite_callees AS
SELECT
  run_id, caller.name AS function, hex_id(c.guid) AS guid, hex_id(callsite_id) AS callsite_id,
  callee.name AS callee, hex_id(callee.guid) AS callee_guid
FROM (SELECT *, unnest(callees) AS called FROM _of_runs('calls')) c
JOIN _functions caller ON caller.guid = c.guid
JOIN _functions callee ON callee.guid = called;

CREATE VIEW access_histograms AS
SELECT run_id, hex_id(stack_id) AS stack_id, 8 * (place - 1) AS byte_offset, clamped(bits) AS access_count
FROM (SELECT *, unnest(counts) AS bits, generate_subscripts(counts, 1) AS place FROM _of_runs('histograms'));

CREATE VIEW data_accesses AS
SELECT
  run_id, symbol, hex_id(literal_hash) AS literal_hash, clamped(access_count) AS access_count,
  (access_count IS NULL)::BIGINT AS is_known_cold, locations
FROM _of_runs('data_accesses');

CREATE VIEW source_lines AS
SELECT build_id, name AS function, hex_id(guid) AS guid, line_offset, column_number, is_inline, file, line, file_md5
FROM _source_lines JOIN _functions USING (guid);

CREATE VIEW unresolved_addresses AS
SELECT
  hex_id(guid) AS guid, name AS function, library, unresolved_build_id AS build_id,
  '0x' || coalesce(nullif(ltrim(hex_id(unresolved_address), '0'), ''), '0') AS address, unresolved_reason AS reason
FROM _functions WHERE unresolved_reason IS NOT NULL;

CREATE VIEW sample_runs AS
SELECT
  run_id, contexts, CASE WHEN has_samples IS DISTINCT FROM 0 THEN clamped(samples) END AS samples,
  is_context_sensitive, is_probe_based, is_preinlined, is_flow_sensitive, is_partial, has_names
FROM _of_runs('run') WHERE kind = 'sample';

CREATE VIEW _sample_frames AS
SELECT context_id, len(guids) - place AS depth, name, linkage_name, guid, line_offset, discriminator, is_wrapper, short_name
FROM (
  SELECT
    context_id, guids, unnest(guids) AS guid, generate_subscripts(guids, 1) AS place,
    unnest(caller_offsets) AS line_offset, unnest(caller_discriminators) AS discriminator
  FROM (SELECT DISTINCT ON (context_id) * EXCLUDE (guid), list_append(caller_guids, guid) AS guids FROM _of_runs('sample_records'))
)
JOIN _functions USING (guid);

CREATE VIEW sample_frames AS
SELECT hex_id(context_id) AS context_id, depth, name AS function, hex_id(guid) AS guid, line_offset, discriminator, is_wrapper, short_name
FROM _sample_frames;

CREATE VIEW _sample_contexts AS
SELECT
  context_id,
  string_agg(
    coalesce(linkage_name, name) || coalesce(':' || line_offset || CASE WHEN discriminator > 0 THEN '.' || discriminator ELSE '' END, ''),
    ' @ ' ORDER BY depth DESC
  ) AS context,
  arg_min(name, depth) AS function,
  arg_min(name, is_wrapper * 65536 + depth) AS owner,
  arg_min_null(short_name, is_wrapper * 65536 + depth) AS short_owner
FROM _sample_frames
GROUP BY context_id;

CREATE VIEW sample_contexts AS
SELECT
  run_id, hex_id(context_id) AS context_id, context, function, owner, hex_id(guid) AS guid, len(caller_guids) AS depth,
  (head IS NULL)::BIGINT AS is_inlinee, clamped(total) AS total_samples, clamped(self_samples) AS self_samples,
  CASE WHEN total IS NOT NULL THEN clamped(head) END AS head_samples,
  attributes, attributes & 1 AS was_inlined, (attributes >> 1) & 1 AS should_be_inlined,
  nullif(checksum, 0) AS checksum, hex_id(path_id) AS path_id, short_owner
FROM _of_runs('sample_records') JOIN _sample_contexts USING (context_id);

CREATE VIEW sample_lines AS
SELECT run_id, hex_id(context_id) AS context_id, context, function, line_offset, discriminator, clamped(samples) AS samples
FROM _of_runs('sample_lines') JOIN _sample_contexts USING (context_id);

CREATE MACRO _sample_targets(wanted) AS TABLE
SELECT run_id, hex_id(context_id) AS context_id, context, function, line_offset, discriminator, name, hex_id(guid) AS guid, clamped(samples) AS samples
FROM _of_runs('sample_targets') JOIN _sample_contexts USING (context_id) JOIN _functions USING (guid)
WHERE is_vtable = wanted;
CREATE VIEW sample_targets AS SELECT * RENAME (name AS target, guid AS target_guid) FROM _sample_targets(0);
CREATE VIEW sample_vtables AS SELECT * RENAME (name AS vtable, guid AS vtable_guid) FROM _sample_targets(1);

CREATE VIEW sample_costs AS
SELECT
  run_id,
  name AS function,
  hex_id(guid) AS guid,
  clamped(self_samples) AS self_samples,
  clamped(inclusive_samples) AS inclusive_samples,
  clamped(owned_samples) AS owned_samples,
  short_name
FROM _of_runs('sample_costs') JOIN _functions USING (guid);

CREATE VIEW sample_symbols AS SELECT run_id, symbol FROM _of_runs('sample_symbols');

-- The two largest numbers are no counts: they mark a function as hot or warm.
CREATE VIEW _counter_rows AS
SELECT *, [clamped(bits) FOR bits IN counts IF bits NOT IN (-1, -2)] AS true_counts
FROM _of_runs('function_costs') WHERE place IS NOT NULL;

CREATE VIEW counter_functions AS
SELECT
  run_id, name AS function, hex_id(counter_guid) AS guid, hex_id(hash) AS hash, counters,
  capped(coalesce(list_sum(true_counts), 0)) AS total_count, coalesce(list_max(true_counts), 0) AS max_count, short_name
FROM _counter_rows JOIN _functions USING (guid);

CREATE VIEW counter_values AS
SELECT run_id, hex_id(counter_guid) AS guid, hex_id(hash) AS hash, position, clamped(coalesce(counts[position + 1], 0)) AS count
FROM (SELECT *, unnest(range(counters)) AS position FROM _counter_rows);

CREATE VIEW counter_targets AS
SELECT
  run_id, hex_id(t.counter_guid) AS guid, hex_id(hash) AS hash, ['indirect_call', 'size', 'vtable'][cells[1] + 1] AS kind,
  cells[2] AS site, cells[3] AS value,
  CASE cells[1] WHEN 0 THEN callee WHEN 2 THEN vtable_names[list_position(vtable_guids, cells[3])] END AS function,
  clamped(cells[4]) AS count
FROM (SELECT run_id, counter_guid, hash, unnest([targets[i:i + 3] FOR i IN range(1, len(targets), 4)]) AS cells FROM _counter_rows) t
JOIN (SELECT run_id, vtable_guids, vtable_names FROM _of_runs('run')) USING (run_id)
LEFT JOIN (
  SELECT run_id AS callee_run, counter_guid AS callee_guid, min(name) AS callee FROM _counter_rows JOIN _functions USING (guid) GROUP BY ALL
) ON callee_run = run_id AND callee_guid = cells[3];

CREATE VIEW _counter_totals AS SELECT run_id, counts, style FROM _of_runs('run') WHERE kind = 'counter';

CREATE VIEW _counter_costs AS
SELECT run_id, name AS function, capped(coalesce(list_sum(true_counts), 0)) AS counts, short_name
FROM _counter_rows JOIN _functions USING (guid) WHERE len(counts) > 0;

-- A measure's `place` among the `width` of its run counts from 1.
CREATE VIEW _run_measures AS
SELECT *, (place = 1)::BIGINT AS is_default
FROM (
  SELECT
    run_id, unnest(measure_names) AS measure, unnest(measure_totals) AS amount, unnest(measure_units) AS unit,
    generate_subscripts(measure_names, 1) AS place, len(measure_names) AS width
  FROM _of_runs('run')
);

CREATE VIEW _measure_costs AS
SELECT
  run_id, name AS function, measure, self_amounts[place] AS self, inclusive_amounts[place] AS inclusive,
  owned_amounts[place] AS owned, short_name
FROM _of_runs('sample_costs') JOIN _run_measures USING (run_id) JOIN _functions USING (guid)
WHERE inclusive_amounts[place] > 0;

CREATE VIEW _measure_stacks AS
SELECT
  run_id, hex_id(context_id) AS stack_id, function, owner, measure,
  list_sum([amounts[i] FOR i IN range(place, len(amounts) + 1, width)])::BIGINT AS amount, hex_id(path_id) AS path_id, short_owner
FROM _of_runs('sample_records') JOIN _run_measures USING (run_id) JOIN _sample_contexts USING (context_id)
WHERE measure <> 'samples';

-- Each tag is put beside the amounts of its own part, so that a record's long lists are not repeated for each.
CREATE VIEW measured_tags AS
SELECT run_id, hex_id(context_id) AS stack_id, key, value, measure, sum(of_part[place])::BIGINT AS amount
FROM (
  SELECT
    run_id, context_id, unnest(tag_keys) AS key, unnest(tag_values) AS value,
    unnest(flatten([repeat([amounts[(part - 1) * step + 1:part * step]], tags) FOR tags, part IN tag_counts])) AS of_part
  FROM (SELECT *, len(amounts) // len(tag_counts) AS step FROM _of_runs('sample_records'))
)
JOIN _run_measures USING (run_id)
GROUP BY ALL;

-- A run's files have the `path_id` and the owner that were known when it was written. The last run counts.
CREATE VIEW stacks AS
SELECT stack_id, path_id, coalesce(depth, 0) AS depth, function, owner, path
FROM (
  SELECT stack_id, arg_max(path_id, run_id) AS path_id, arg_max(function, run_id) AS function, arg_max(owner, run_id) AS owner
  FROM (
    SELECT run_id, stack_id, path_id, function, owner FROM alloc_sites
    UNION ALL SELECT run_id, context_id, path_id, function, owner FROM sample_contexts
  )
  GROUP BY stack_id
)
LEFT JOIN (
  SELECT
    stack_id,
    count(*) AS depth,
    -- Older files have no short names, and a path with gaps would mislead.
    CASE WHEN count(short_name) = count(*) THEN string_agg(short_name, ' > ' ORDER BY depth DESC) END AS path
  FROM (SELECT stack_id, depth, short_name FROM stack_frames UNION ALL SELECT context_id, depth, short_name FROM sample_frames)
  GROUP BY stack_id
) USING (stack_id);

-- Where each frame is in a run's builds. Several modules may have a copy of one function.
CREATE VIEW _places AS
SELECT DISTINCT ON (run_id, guid, line_offset, column_number, is_inline)
  run_id, hex_id(guid) AS guid, line_offset, column_number, is_inline, module, file, nullif(line, 0) AS line
FROM run_modules JOIN _source_lines USING (build_id)
ORDER BY is_own DESC, build_id;

CREATE VIEW site_frames AS
SELECT
  run_id, stack_id, depth, function, short_name,
  coalesce(module, CASE WHEN is_own THEN coalesce(executable, program) ELSE library END) AS module,
  file, line + lines_below AS line
FROM (
  SELECT run_id, stack_id, depth, f.function, short_name, guid, line_offset, column_number, is_inline, 0 AS lines_below
  FROM alloc_sites JOIN stack_frames f USING (stack_id)
  UNION ALL
  -- A sample run has only the first line of each function. Its offsets have 16 bits and a sign. With probes, they are no lines.
  SELECT run_id, context_id, depth, function, short_name, guid, 0, 0, 0, CASE WHEN NOT is_probe_based THEN (line_offset + 32768) % 65536 - 32768 END
  FROM (SELECT run_id, hex_id(context_id) AS context_id FROM _of_runs('sample_records'))
  JOIN sample_runs USING (run_id)
  JOIN sample_frames USING (context_id)
)
JOIN (SELECT run_id, executable, program FROM runs) USING (run_id)
JOIN (SELECT hex_id(guid) AS guid, is_own, library FROM _functions) USING (guid)
LEFT JOIN _places USING (run_id, guid, line_offset, column_number, is_inline);
