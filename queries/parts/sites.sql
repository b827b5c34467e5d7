{# A statistic of an alloc site, from its row `a` of `alloc_site` and its row `d` of `site_detail`.

   A gap concerns only the low 32 bits, since SQLite would turn a sum that overflows into a float. #}
{% macro statistic(name) %}
{% set place = stored_as[name] %}
{% set column = ("d." if place.is_detail else "a.") ~ place.column %}
{% if place.base %}
(({{ column }} & ~0xFFFFFFFF) | (((coalesce(a.{{ place.base }}, 0) & 0xFFFFFFFF) * {{ place.factor }} - ({{ column }} & 0xFFFFFFFF)) & 0xFFFFFFFF))
{%- else %}
{{ column }}
{%- endif %}
{% endmacro %}
