{# What the views of counter profiles share. #}

{# Each function `f` of each run `r`, with its block `b`. Joining that last keeps a filter from opening other blocks. #}
{% macro functions_of_runs() %}
counter_run r
JOIN counter_function f USING (layout_key)
JOIN function fn USING (function_key)
LEFT JOIN counter_block b ON b.run_id = r.run_id AND b.block = f.block
{%- endmacro %}

{# One part of the entry that `f` has in `b`; NULL if it never ran. #}
{% macro entry(part) %}
json_extract(b.functions, '$."' || f.slot || '"[{{ part }}]')
{%- endmacro %}
