{% from "parts/numbers.sql" import clamped %}
-- The sums of `alloc_sites`, without the cost of making them.
--
-- One row per heap run.
--
-- @column run_id   INTEGER The run.
-- @column contexts INTEGER Number of distinct stacks.
{% for measure in heap_measures %}
-- @column {{ measure.name }} INTEGER {{ measure.meaning }}, in all.
{% endfor %}
CREATE VIEW heap_totals AS
SELECT
  t.run_id,
  t.contexts,
  {% for measure in heap_measures %}
  {{ clamped("t." ~ measure.name) }} AS {{ measure.name }}{{ "" if loop.last else "," }}
  {% endfor %}
FROM heap_total t;
