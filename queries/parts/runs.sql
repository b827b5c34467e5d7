{# The order of runs. #}

{# The selected rows of `runs`, each with its `place` in time. The dumps of a process follow each other in its own order, whenever they were ingested. #}
{% macro runs_in_order() %}
  SELECT *, row_number() OVER (ORDER BY start_time, start_run_id, dump_order, run_id) AS place
  FROM (
    SELECT *, min(time) OVER same_process AS start_time, min(run_id) OVER same_process AS start_run_id
    FROM runs
    WHERE run_id IN (SELECT run_id FROM selected_runs)
    WINDOW same_process AS (PARTITION BY coalesce(process, CAST(run_id AS TEXT)))
  ) started
{%- endmacro %}
