{# Sums over heap runs that several queries show. #}

{# Two columns for a group of `alloc_sites`. #}
{% macro allocs_and_bytes() %}
clamped_sum(alloc_count) AS allocs,
  clamped_sum(total_size) AS bytes
{%- endmacro %}

{# The mean over the allocations of a group of `alloc_sites`, in ms. #}
{% macro mean_lifetime() %}
quotient(clamped_sum(total_lifetime), clamped_sum(alloc_count))
{%- endmacro %}

{# The class that clang gives the sum of a group of `context_classes`. #}
{% macro summed_class() %}
context_class(clamped_sum(alloc_count), clamped_sum(total_lifetime), clamped_sum(total_lifetime_access_density))
{%- endmacro %}

{# Each context's class in the sum of the runs in a table, and its mean bytes per run. #}
{% macro classes_of(runs) %}
  SELECT context_id, min(owner) AS owner, quotient(clamped_sum(total_size), (SELECT count(bytes) FROM heap_totals WHERE run_id IN (SELECT run_id FROM {{ runs }}))) AS bytes,
    {{ summed_class() }} AS class
  FROM context_classes WHERE run_id IN (SELECT run_id FROM {{ runs }}) GROUP BY context_id
{%- endmacro %}
