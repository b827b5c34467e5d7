{% from "parts/measures.sql" import measure_names %}
{% from "parts/top.sql" import first_lines, focused_stacks, stack_sums, top_functions, total_of_runs %}
-- As `top`, over some of the stacks. Shares are of the whole.
--
-- @param runs runs= Which runs to add up.
-- @param measure measure= {{ measure_names() }}.
-- @param by owner|function|inclusive=owner Whom a stack is charged to: its owner, its leaf, or each function in it.
-- @param focus path= Only stacks that hold a matching function, or a path such as `A > B`.
-- @param ignore path= No stacks that match this.
-- @param limit integer=20 The most rows to show.
WITH total AS (
{{ total_of_runs() }}
), stacks AS MATERIALIZED (
{{ stack_sums(columns="stack_id, min(function) AS function, min(owner) AS owner") }}
), kept AS (
{{ focused_stacks() }}
), charged AS (
  SELECT stack_id, CASE $by WHEN 'owner' THEN owner ELSE function END AS function, amount FROM kept WHERE $by <> 'inclusive'
  UNION
  SELECT k.stack_id, f.function, k.amount FROM kept k JOIN measured_frames f ON f.stack_id = k.stack_id WHERE $by = 'inclusive'
), top AS MATERIALIZED (
  SELECT function, clamped_sum(amount) AS amount FROM charged WHERE function IS NOT NULL GROUP BY function ORDER BY 2 DESC, 1 LIMIT $limit
), sources AS MATERIALIZED (
{{ first_lines(per="function", of="SELECT function FROM top") }}
)
{{ top_functions() }};
