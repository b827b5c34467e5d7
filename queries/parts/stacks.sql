{# The callsites of the row `s` of `call_stack`, as a JSON array. #}
{% macro callsites() %}
s.callsites || coalesce((SELECT callsites FROM stack_trunk WHERE trunk_key = s.trunk_key), '')
{%- endmacro %}

{# The frames of the row `c` of `sample_context`. The last element matches no frame, and stands for the
   context's own function. #}
{% macro sample_elements() %}
json_insert(c.callers, '$[#]', 0)
{%- endmacro %}

{# A column of the row `l` of `source_line`, or `m` of `run_module`, for a frame in the builds of a run. #}
{% macro place(column, run_id, frame_key) %}
(
    SELECT {{ column }} FROM run_module m CROSS JOIN source_line l
    WHERE m.run_id = {{ run_id }} AND l.build_key = m.build_key AND l.frame_key = {{ frame_key }}
  )
{%- endmacro %}

{% macro file(run_id, frame_key) %}
{{ place("(SELECT path FROM source_file WHERE file_key = l.file_key)", run_id, frame_key) }}
{%- endmacro %}
