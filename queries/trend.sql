{% from "parts/measures.sql" import measure_names %}
{% from "parts/runs.sql" import runs_in_order %}
{% from "parts/top.sql" import charged_amount %}
-- The total, or one function's cost, through time: a line for each program, with a point per recording or dump, or per value of a label.
--
-- @param runs dumps= Which runs to follow.
-- @param function function= The function; by default the whole program.
-- @param label label= The key of the label whose values group the runs; `program` counts as one.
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
), labelled AS (
  SELECT
    r.run_id,
    r.time,
    r.program,
    r.recording_id,
    r.place,
    CASE WHEN $label = 'program' THEN r.program ELSE l.value END AS value,
    -- The processes of a recording add up, dump by dump.
    row_number() OVER (PARTITION BY coalesce(r.process, CAST(r.run_id AS TEXT)) ORDER BY r.place) AS dump,
    CASE WHEN $function IS NULL THEN t.amount WHEN c.run_id IS NULL THEN 0 ELSE c.amount END AS amount
  FROM totals t
  JOIN timed r ON r.run_id = t.run_id
  LEFT JOIN costs c ON c.run_id = t.run_id
  LEFT JOIN run_labels l ON l.run_id = t.run_id AND l.key = $label
), grouped AS (
  SELECT *, first_value(run_id) OVER (PARTITION BY program, point ORDER BY place) AS first_run_id
  FROM (SELECT *, coalesce(value, recording_id || ' ' || dump) AS point FROM labelled WHERE $label IS NULL OR value IS NOT NULL) named
), points AS (
  SELECT
    program,
    min(place) AS place,
    min(first_run_id) AS run_id,
    min(time) AS time,
    min(value) AS label,
    count(*) AS runs,
    quotient(clamped_sum(amount), count(DISTINCT CASE WHEN amount IS NOT NULL THEN recording_id END)) AS amount
  FROM grouped
  GROUP BY program, point
), steps AS (
  SELECT *, amount - lag(amount) OVER (PARTITION BY program ORDER BY place) AS change_amount FROM points
)
SELECT
  run_id,
  time,
  label,
  runs,
  amount,
  change_amount,
  CASE WHEN change_amount <> 0 AND row_number() OVER (PARTITION BY program ORDER BY abs(change_amount) DESC NULLS LAST, place) = 1 THEN 1 ELSE 0 END AS is_largest_step,
  program
FROM steps
ORDER BY program NULLS LAST, place;
