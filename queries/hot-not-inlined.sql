{% from "parts/samples.sql" import hottest_contexts %}
-- The hottest contexts whose function was called there, and not inlined.
--
-- @param runs sample-runs= Which runs to add up.
-- @param limit integer=20 The most rows to show.
{{ hottest_contexts(having="max(depth) > 0 AND max(was_inlined + is_inlinee) = 0") }};
