{% from "parts/recipes.sql" import matching_sites, not_cold_density, pattern_parameters, threshold_parameters %}
-- For an export: the stacks of some functions are not cold, whatever was measured.
--
-- They get ten or more accesses per byte and second, and at least twice `cold_density`. All else stays.
--
{{ pattern_parameters() }}
{{ threshold_parameters() }}
WITH sites AS (
{{ matching_sites() }}
)
SELECT
  run_id,
  stack_id,
  CASE
    WHEN is_match THEN {{ not_cold_density() }}
    ELSE total_lifetime_access_density
  END AS total_lifetime_access_density
FROM sites;
