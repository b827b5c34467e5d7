{# What the queries and views of sample runs share. #}
{% from "parts/numbers.sql" import clamped %}

{# The contexts with the most samples in the selected runs, among those that meet a condition. #}
{% macro hottest_contexts(having=none) %}
WITH hottest AS MATERIALIZED (
  SELECT
    context_id,
    min(run_id) AS run_id,
    clamped_sum(total_samples) AS total_samples,
    clamped_sum(head_samples) AS head_samples,
    max(should_be_inlined) AS should_be_inlined
  FROM sample_contexts
  WHERE run_id IN (SELECT run_id FROM selected_runs)
  GROUP BY context_id
  {% if having %}
  HAVING {{ having }}
  {% endif %}
  ORDER BY 3 DESC, 1
  LIMIT $limit
)
-- Naming a context takes time, so that is left to the rows that are shown.
SELECT c.context, c.function, h.total_samples, h.head_samples, h.should_be_inlined
FROM hottest h
JOIN sample_contexts c ON c.run_id = h.run_id AND c.context_id = h.context_id
ORDER BY 3 DESC, 1
{%- endmacro %}

{# The rows of `sample_target` that meet a condition. `of` names the column for what they count. #}
{% macro call_counts(of, where) %}
SELECT
  t.run_id,
  c.context_id,
  c.context,
  c.function,
  t.line_offset,
  t.discriminator,
  fn.name AS {{ of }},
  printf('%016x', fn.guid) AS {{ of }}_guid,
  {{ clamped("t.samples") }} AS samples
FROM sample_target t
JOIN _sample_contexts c USING (context_key)
JOIN function fn ON fn.function_key = t.function_key
WHERE {{ where }}
{%- endmacro %}
