{# What the views of counter profiles share. #}

{# One part of the entry that the function `f` has in the run `r`; NULL if it never ran. #}
{% macro entry(part) %}
(SELECT json_extract(functions, '$."' || f.slot || '"[{{ part }}]') FROM counter_block b WHERE (b.run_id, b.block) = (r.run_id, f.block))
{%- endmacro %}
