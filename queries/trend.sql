{% from "parts/measures.sql" import measure_names %}
{% from "parts/runs.sql" import runs_in_order %}
{% from "parts/top.sql" import charged_amount %}
-- The total, or one function's cost, through time: per run, or as a mean per value of a label.
--
-- @param runs dumps= Which runs to follow.
-- @param function function= The function; by default the whole program.
-- @param label label= The key of the label whose values group the runs.
-- @param measure measure= {{ measure_names() }}.
-- @param by owner|function|inclusive=inclusive Stacks that it owns, whose leaf it is, or that hold it.
WITH costs AS MATERIALIZED (
  SELECT run_id, clamped_sum({{ charged_amount() }}) AS amount
  FROM measured_functions
  WHERE $function IS NOT NULL AND measure = $measure AND run_id IN (SELECT run_id FROM selected_runs) AND function = $function
  -- A run has several rows for namesakes that were joined.
  GROUP BY run_id
), totals AS MATERIALIZED (
  SELECT run_id, amount FROM measured_runs WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs) AND amount IS NOT NULL
), timed AS MATERIALIZED (
{{ runs_in_order() }}
), ordered AS (
  SELECT
    r.run_id,
    r.time,
    l.value,
    CASE WHEN $function IS NULL THEN t.amount WHEN c.run_id IS NULL THEN 0 ELSE c.amount END AS amount,
    r.place,
    row_number() OVER (PARTITION BY l.value ORDER BY r.place) AS place_in_label
  FROM totals t
  JOIN timed r ON r.run_id = t.run_id
  LEFT JOIN costs c ON c.run_id = t.run_id
  LEFT JOIN run_labels l ON l.run_id = t.run_id AND l.key = $label
  WHERE $label IS NULL OR l.value IS NOT NULL
), points AS (
  SELECT
    min(place) AS place,
    min(CASE WHEN place_in_label = 1 OR value IS NULL THEN run_id END) AS run_id,
    min(time) AS time,
    min(value) AS label,
    count(*) AS runs,
    quotient(clamped_sum(amount), count(amount)) AS amount
  FROM ordered
  GROUP BY coalesce(value, CAST(run_id AS TEXT))
), steps AS (
  SELECT *, amount - lag(amount) OVER (ORDER BY place) AS change_amount FROM points
)
SELECT
  run_id,
  time,
  label,
  runs,
  amount,
  change_amount,
  CASE WHEN change_amount <> 0 AND row_number() OVER (ORDER BY abs(change_amount) DESC NULLS LAST, place) = 1 THEN 1 ELSE 0 END AS is_largest_step
FROM steps
ORDER BY place;
