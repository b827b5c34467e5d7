{% from "parts/recipes.sql" import current_records, weighted_by_run %}
-- For an export: runs weigh less with age, by a half-life.
--
-- Age is counted from the latest selected run, which weighs 1. So the result does not depend on the day.
-- A sample record with an outdated checksum is left out, since it would win over the newer ones.
--
-- @param runs runs= Which runs to take.
-- @param half_life days=30 The age at which a run counts half.
WITH times AS (
  SELECT run_id, unixepoch(time) AS seconds FROM runs WHERE run_id IN (SELECT run_id FROM selected_runs)
), weights AS MATERIALIZED (
  SELECT run_id, pow(0.5, (max(seconds) OVER () - seconds) / ($half_life * 86400.0)) AS weight FROM times
), current_records AS (
{{ current_records() }}
)
{{ weighted_by_run("current_records") }};
