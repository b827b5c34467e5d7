{# The steps of the queries that rank functions and stacks by `$measure`, over the selected runs. #}
{% from "parts/measures.sql" import over_runs %}

{# The column of `measured_functions` that `$by` chooses. #}
{% macro charged_amount() %}
CASE $by WHEN 'owner' THEN owned WHEN 'function' THEN self ELSE inclusive END
{%- endmacro %}

{# One row, with the whole amount. #}
{% macro total_of_runs() %}
  SELECT clamped_sum(amount) AS amount FROM measured_runs WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs)
{%- endmacro %}

{# A percentage of the table `total`. #}
{% macro share_of_total(amount) %}
round(CAST({{ amount }} AS DOUBLE) * 100 / (SELECT nullif(amount, 0) FROM total), 2)
{%- endmacro %}

{# One row for each stack that cost anything. #}
{% macro stack_sums(columns="stack_id") %}
  SELECT {{ columns }}, clamped_sum(amount) AS amount
  FROM measured_stacks
  WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs) AND amount > 0
  GROUP BY stack_id
{%- endmacro %}

{# The rows of the table `stacks` that `$focus` and `$ignore` keep. #}
{% macro focused_stacks() %}
  SELECT * FROM stacks
  WHERE ($focus IS NULL OR stack_matches(stack_id, $focus)) AND ($ignore IS NULL OR NOT stack_matches(stack_id, $ignore))
{%- endmacro %}

{# The source lines of the functions that the query `of` gives. In each group of `per`, `place` is 1 for the first line in the latest build. #}
{% macro first_lines(per, of) %}
  SELECT function, line_offset, file, line, row_number() OVER (PARTITION BY {{ per }} ORDER BY run_id DESC, line, file) AS place
  FROM run_modules JOIN source_lines USING (build_id)
  WHERE run_id IN (SELECT max(run_id) FROM run_modules WHERE run_id IN (SELECT run_id FROM selected_runs) GROUP BY build_id)
    AND function IN ({{ of }}) AND line > 0
{%- endmacro %}

{# The answer, from the tables `top`, `total` and `sources`. #}
{% macro top_functions() %}
SELECT t.function, {{ over_runs("t.amount") }} AS amount, {{ share_of_total("t.amount") }} AS share, s.file, s.line
FROM top t
LEFT JOIN sources s ON s.function = t.function AND s.place = 1
ORDER BY 2 DESC, 1
{%- endmacro %}
