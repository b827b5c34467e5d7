{# What queries and views say about every measure. #}

{# The names of the measures, for the comment on a parameter. #}
{% macro measure_names() %}
{{ measures | map(attribute="name") | join(", ") }}, cpu, or another measure of the runs
{%- endmacro %}

{# The same for the comment on a column, with the units that a name does not tell. #}
{% macro measure_values() %}
{% for measure in measures %}
`{{ measure.name }}`{{ " (in ms)" if measure.unit == "milliseconds" else "" }}
{{- ", " }}
{%- endfor %}`cpu` (in ns), `counts`, or the name of another event or sample type
{%- endmacro %}

{# Turns a sum over the selected runs into the amount to show, which for an averaged measure is their mean. #}
{% macro over_runs(sum) %}
{% set averaged = (measures | selectattr("is_averaged") | map(attribute="name") | list) + states %}
quotient({{ sum }}, CASE WHEN $measure IN ('{{ averaged | join("', '") }}') THEN $runs ELSE 1 END)
{%- endmacro %}
