{% from "parts/recipes.sql" import at_least, matching_sites, pattern_parameters, threshold_parameters %}
-- For an export: the stacks of some functions are cold, whatever was measured.
--
-- They lose their accesses, and live at least twice as long as the compiler asks. All else stays.
--
{{ pattern_parameters() }}
{{ threshold_parameters() }}
WITH sites AS MATERIALIZED (
{{ matching_sites() }}
)
SELECT
  run_id,
  stack_id,
  CASE
    WHEN is_match THEN {{ at_least("total_lifetime", "$cold_lifetime * 2000") }}
    ELSE total_lifetime
  END AS total_lifetime,
  CASE WHEN is_match THEN 0 ELSE total_lifetime_access_density END AS total_lifetime_access_density
FROM sites;
