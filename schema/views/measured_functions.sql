{% from "parts/measures.sql" import measure_values %}
-- `function_costs`, `sample_costs` and the `counter_functions` that ran, in one shape.
--
-- One row per (run, function, measure). Always filter on `measure`. A counter run has no stacks,
-- so its three amounts are equal.
--
-- @column run_id    INTEGER The run.
-- @column function  TEXT    Demangled name, or the GUID if no name is known.
-- @column measure   TEXT    {{ measure_values() }}.
-- @column self      INTEGER Amount of the stacks whose leaf it is.
-- @column inclusive INTEGER Amount of the stacks that hold it, each counted once.
-- @column owned     INTEGER Amount of the stacks that it owns.
-- @column short_name TEXT The name without parameters and template arguments, as `top` prints it. Overloads share it.
CREATE VIEW measured_functions AS
{% for measure in heap_measures %}
SELECT run_id, function, '{{ measure.name }}' AS measure,
  self_{{ measure.name }} AS self, inclusive_{{ measure.name }} AS inclusive, owned_{{ measure.name }} AS owned, short_name
FROM function_costs
UNION ALL
{% endfor %}
SELECT run_id, function, 'samples', self_samples, inclusive_samples, owned_samples, short_name FROM sample_costs
UNION ALL
SELECT run_id, function, measure, self, inclusive, owned, short_name FROM _measure_costs
UNION ALL
{# A function can have several hashes. They are added as doubles, since SQLite fails if a sum of integers overflows. #}
{% set sum = "sum(CAST(counts AS DOUBLE))" %}
SELECT run_id, function, 'counts', amount, amount, amount, short_name
FROM (
  SELECT
    run_id, function, short_name,
    CASE
      WHEN count(*) = 1 THEN max(counts)
      WHEN {{ sum }} < 9223372036854775807.0 THEN CAST({{ sum }} AS BIGINT)
      ELSE 9223372036854775807
    END AS amount
  FROM _counter_costs
  GROUP BY run_id, function, short_name
) measured_counts;
