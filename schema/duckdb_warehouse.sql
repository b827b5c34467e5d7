-- The public views for DuckDB over a warehouse. `_scan(source, first_run, last_run)` reads a public view
-- of SQLite's, or a source of `queries/internal/duckdb_sources.sql`.

-- A view is bound when it is made, and again for each query. So this stands in until all are made.
CREATE MACRO _of_runs(source) AS TABLE FROM _scan(source, 0, 0);

{% for source in sources %}
CREATE VIEW {{ source.view }} AS FROM {{ "_of_runs('%s')" | format(source.name) if source.is_per_run else "_scan('%s', 0, 0)" | format(source.name) }};
{% endfor %}

-- A stack has about a hundred frames. They are spelled out here, after any filter on the stack.
CREATE MACRO _keys(callsites) AS [{'place': place - 1, 'callsite_key': key} FOR key, place IN callsites::INTEGER[]];

CREATE VIEW stacks AS
SELECT stack_id, path_id, depth, function, owner, _stack_path(callsites) AS path FROM _heap_stacks
UNION ALL FROM _sample_stacks;

CREATE VIEW stack_frames AS
SELECT stack_id, place + position AS depth, f.* EXCLUDE (callsite_key, position)
FROM (SELECT stack_id, unnest(_keys(callsites), recursive := true) FROM _heap_stacks)
JOIN _chain_frames f USING (callsite_key);

CREATE VIEW site_frames AS
SELECT run_id, stack_id, place + position AS depth, function, short_name, module, file, line
FROM (SELECT run_id, stack_id, unnest(_keys(callsites), recursive := true) FROM _site_stacks)
JOIN _chain_places USING (run_id, callsite_key)
UNION ALL FROM _sample_site_frames;

{{ shared_views }}

{# DuckDB tells a table function of no filters, but it drops a branch of a union whose `run_id` cannot
   meet a filter or a join. For that it must know the bounds of each branch's `run_id`. It knows those of
   a sum of constants, so a range's ids are put together from a common base and their low bits. The sum's
   bounds are wider than the range on both sides, or DuckDB would drop the BETWEEN before it looks at joins. #}
CREATE OR REPLACE MACRO _of_runs(source) AS TABLE
{% for first, last, base, bits in branches %}
{% if first == last %}
SELECT * REPLACE ({{ first }}::BIGINT AS run_id) FROM _scan(source, {{ first }}, {{ last }})
{% else %}
FROM (
  SELECT * REPLACE (
    {{ base }}::BIGINT{% for bit in range(bits) %} + if(run_id & {{ 2 ** bit }} > 0, {{ 2 ** bit }}, 0){% endfor %} AS run_id
  ) FROM _scan(source, {{ first }}, {{ last }})
) WHERE run_id BETWEEN {{ first }} AND {{ last }}
{% endif %}
{{ ";" if loop.last else "UNION ALL" }}
{% endfor %}
