{% from "parts/samples.sql" import hottest_contexts %}
-- The contexts, or functions and inlinees, with the most samples.
--
-- @param runs sample-runs= Which runs to add up.
-- @param limit integer=20 The most rows to show.
{{ hottest_contexts() }};
