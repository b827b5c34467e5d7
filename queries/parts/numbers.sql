{# Arithmetic that SQLite has no function for. #}

{# Counts are unsigned and stored by their bits, so one of 2^63 or more looks negative. This shows it as 2^63-1. #}
{% macro clamped(bits) %}
CASE WHEN {{ bits }} < 0 THEN 9223372036854775807 ELSE {{ bits }} END
{%- endmacro %}

{# Rounds to the nearest 32-bit float. The factor is 2^29 + 1. #}
{% macro float32(x) %}
{{ x }} * 536870913.0 - ({{ x }} * 536870913.0 - {{ x }})
{%- endmacro %}
