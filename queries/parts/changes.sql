{# The steps of the queries that compare the selections `old` and `new`. #}

{# The runs of either selection. #}
{% macro old_and_new_runs() %}
SELECT run_id FROM old_runs UNION SELECT run_id FROM new_runs
{%- endmacro %}

{# The columns `old_amount` and `new_amount`, for a group of rows that have a `run_id` and an `amount`. #}
{% macro old_and_new_means() %}
    -- A run without a row counts as 0, but one whose amount is NULL does not count at all.
    {{ mean_per_run("old") }} AS old_amount,
    {{ mean_per_run("new") }} AS new_amount
{%- endmacro %}

{# One side's mean. The parameter of a selection is the number of its runs. #}
{% macro mean_per_run(side) %}
quotient(coalesce(clamped_sum(CASE WHEN run_id IN (SELECT run_id FROM {{ side }}_runs) THEN amount END), 0),
      ${{ side }} - count(CASE WHEN run_id IN (SELECT run_id FROM {{ side }}_runs) AND amount IS NULL THEN 1 END))
{%- endmacro %}

{# The change in percent, or NULL for something new. #}
{% macro growth() %}
round(CAST(new_amount - old_amount AS DOUBLE) * 100 / nullif(old_amount, 0), 2)
{%- endmacro %}

{# The answer, from the table `means`, whose rows are named by the column `of`. #}
{% macro largest_changes(of) %}
SELECT
  {{ of }},
  old_amount,
  new_amount,
  new_amount - old_amount AS change_amount,
  {{ growth() }} AS growth,
  CASE WHEN old_amount = 0 THEN 'new' WHEN new_amount = 0 THEN 'vanished' END AS status
FROM means
WHERE new_amount <> old_amount
ORDER BY abs(new_amount - old_amount) DESC, 1
LIMIT $limit
{%- endmacro %}
