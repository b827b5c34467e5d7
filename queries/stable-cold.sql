{% from "parts/recipes.sql" import is_cold, not_cold_density, threshold_parameters %}
-- For an export: a context stays cold only if it was cold in enough of the runs that saw it.
--
-- The others get the density of a context that is not cold. Nothing is left out, or made cold.
--
-- @param runs heap-runs= Which runs to take.
-- @param share share=90% Of the runs that saw a context, how many must have found it cold.
{{ threshold_parameters() }}
WITH sites AS MATERIALIZED (
  SELECT run_id, stack_id, context_id, alloc_count, total_lifetime, total_lifetime_access_density
  FROM alloc_sites
  WHERE run_id IN (SELECT run_id FROM selected_runs)
), votes AS (
  SELECT
    context_id,
    {{ is_cold() }} AS is_cold
  FROM sites
  GROUP BY context_id, run_id
), cold_sums AS (
  -- A sum can be cold though none of its parts is.
  SELECT context_id
  FROM sites
  GROUP BY context_id
  HAVING {{ is_cold() }} = 1
), unstable AS MATERIALIZED (
  SELECT context_id
  FROM votes
  WHERE context_id IS NOT NULL
  GROUP BY context_id
  HAVING CAST(sum(is_cold) AS DOUBLE) / count(*) < $share
    AND (max(is_cold) = 1 OR context_id IN (SELECT context_id FROM cold_sums))
)
SELECT
  run_id,
  stack_id,
  CASE
    WHEN context_id IN (SELECT context_id FROM unstable) THEN {{ not_cold_density() }}
    ELSE total_lifetime_access_density
  END AS total_lifetime_access_density
FROM sites;
