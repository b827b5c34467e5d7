{% from "parts/calls.sql" import neighbours %}
{% from "parts/measures.sql" import measure_names %}
-- The callers of a function, by the cost that passes through each. Recursion counts a stack once.
--
-- @param function function The function.
-- @param runs runs= Which runs to add up.
-- @param measure measure= {{ measure_names() }}.
-- @param limit integer=20 The most rows to show.
{{ neighbours(role="caller", depth="o.depth + 1") }};
