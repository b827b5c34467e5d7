{% from "parts/measures.sql" import measure_names %}
{% from "parts/top.sql" import charged_amount, first_lines, top_functions, total_of_runs %}
-- The functions that cost the most, with the first of their profiled lines.
--
-- @param runs runs= Which runs to add up.
-- @param measure measure= {{ measure_names() }}.
-- @param by owner|function|inclusive=owner Whom a stack is charged to: its owner, its leaf, or each function in it.
-- @param limit integer=20 The most rows to show.
WITH total AS (
{{ total_of_runs() }}
), top AS MATERIALIZED (
  SELECT function, clamped_sum({{ charged_amount() }}) AS amount
  FROM measured_functions
  WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs) AND {{ charged_amount() }} > 0
  GROUP BY function
  ORDER BY 2 DESC, 1
  LIMIT $limit
), sources AS MATERIALIZED (
{{ first_lines(per="function", of="SELECT function FROM top") }}
)
{{ top_functions() }};
