{# What `callers` and `callees` share. #}
{% from "parts/measures.sql" import over_runs %}
{% from "parts/top.sql" import stack_sums %}

{# The functions next to `$function` in its stacks. `depth` says where they are, given that its own frame is `o`. #}
{% macro neighbours(role, depth) %}
WITH stacks AS MATERIALIZED (
{{ stack_sums() }}
), own AS MATERIALIZED (
  SELECT s.stack_id, s.amount, f.depth FROM stacks s JOIN measured_frames f ON f.stack_id = s.stack_id WHERE f.function = $function
), calls AS (
  SELECT DISTINCT stack_id, amount, (SELECT function FROM measured_frames f WHERE f.stack_id = o.stack_id AND f.depth = {{ depth }}) AS function
  FROM own o
)
SELECT function AS {{ role }}, {{ over_runs("clamped_sum(amount)") }} AS amount, count(*) AS stacks
FROM calls
WHERE function IS NOT NULL
GROUP BY function
ORDER BY 2 DESC, 1
LIMIT $limit
{%- endmacro %}
