{# Sums over heap runs that several queries show. #}
{% from "parts/recipes.sql" import is_cold %}

{# Two columns for a group of `alloc_sites`. #}
{% macro allocs_and_bytes() %}
clamped_sum(alloc_count) AS allocs,
  clamped_sum(total_size) AS bytes
{%- endmacro %}

{# The mean over the allocations of a group of `alloc_sites`, in ms. #}
{% macro mean_lifetime() %}
quotient(clamped_sum(total_lifetime), clamped_sum(alloc_count))
{%- endmacro %}

{# The rows of `alloc_sites` that have a class, for the runs in a table. SQLite would work out `context_classes` for every run. #}
{% macro classed_sites(runs) %}
alloc_sites
  WHERE context_id IS NOT NULL AND run_id IN (SELECT run_id FROM {{ runs }} JOIN runs USING (run_id) WHERE profiler IN ('memprof', 'dhat'))
{%- endmacro %}

{# The class that clang gives the sum of a group of those. #}
{% macro summed_class() %}
CASE {{ is_cold() }} WHEN 1 THEN 'cold' ELSE 'notcold' END
{%- endmacro %}

{# Each context's class in the sum of the runs in a table, and its mean bytes per run. #}
{% macro classes_of(runs) %}
  SELECT context_id, min(path_id) AS path_id, min(owner) AS owner,
    quotient(clamped_sum(total_size), (SELECT count(bytes) FROM heap_totals WHERE run_id IN (SELECT run_id FROM {{ runs }}))) AS bytes,
    {{ summed_class() }} AS class
  FROM {{ classed_sites(runs) }}
  GROUP BY context_id
{%- endmacro %}
