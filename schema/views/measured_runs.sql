{% from "parts/measures.sql" import measure_values %}
-- The totals of heap and sample runs in one shape, so that one query serves every measure.
--
-- One row per (run, measure of its kind).
--
-- @column run_id    INTEGER The run.
-- @column measure   TEXT    {{ measure_values() }}.
-- @column amount    INTEGER The total; NULL if the source lacks the measure.
CREATE VIEW measured_runs AS
{% for measure in heap_measures %}
SELECT run_id, '{{ measure.name }}' AS measure, {{ measure.name }} AS amount FROM heap_totals
UNION ALL
{% endfor %}
SELECT run_id, 'samples', samples FROM sample_runs;
