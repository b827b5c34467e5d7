{% from "parts/measures.sql" import measure_values %}
-- The totals of all runs in one shape, so that one query serves every measure.
--
-- One row per (run, measure of its kind).
--
-- @column run_id    INTEGER The run.
-- @column measure   TEXT    {{ measure_values() }}.
-- @column amount    INTEGER The total; NULL if the source lacks the measure.
-- @column unit      TEXT    `bytes`, `count`, `milliseconds` or `nanoseconds`.
-- @column is_default INTEGER 1 for the measure that commands take of a sample or counter run, unless they are given one.
CREATE VIEW measured_runs AS
{% for measure in heap_measures %}
SELECT run_id, '{{ measure.name }}' AS measure, {{ measure.name }} AS amount, '{{ measure.unit }}' AS unit, 0 AS is_default FROM heap_totals
UNION ALL
{% endfor %}
SELECT run_id, coalesce(measure, 'samples'), coalesce(amount, samples), coalesce(unit, 'count'), coalesce(is_default, 1)
FROM sample_runs LEFT JOIN _run_measures USING (run_id)
UNION ALL
SELECT run_id, 'counts', counts, 'count', 1 FROM _counter_totals;
