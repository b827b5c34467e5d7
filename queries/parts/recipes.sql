{# What the queries that decide an export share. #}

{# The selected heap rows, counter rows and those of `records`, each with its run's weight from the table `weights`. #}
{% macro weighted_by_run(records) %}
SELECT run_id, stack_id, context_id, guid, hash, weight
FROM (
  SELECT run_id, stack_id, context_id, NULL AS guid, NULL AS hash FROM alloc_sites WHERE run_id IN (SELECT run_id FROM selected_runs)
  UNION ALL
  SELECT run_id, NULL, context_id, NULL, NULL FROM {{ records }} WHERE run_id IN (SELECT run_id FROM selected_runs)
  UNION ALL
  SELECT run_id, NULL, NULL, guid, hash FROM counter_functions WHERE run_id IN (SELECT run_id FROM selected_runs)
) stored
JOIN weights USING (run_id)
{%- endmacro %}

{# The parameters that `is_cold` needs. #}
{% macro threshold_parameters() %}
-- @param cold_lifetime real=200 As clang's threshold: a cold context lives this many seconds or more.
-- @param cold_density real=0.05 As clang's threshold: it has fewer accesses per byte and second.
{%- endmacro %}

{# 1 if the sum of a group of `alloc_sites` is cold, and else 0. Without a density, nothing is. #}
{% macro is_cold() %}
CASE
      WHEN is_cold(
        clamped_sum(alloc_count), clamped_sum(total_lifetime), sum(coalesce(total_lifetime_access_density, 1000.0 * alloc_count)),
        $cold_lifetime, $cold_density
      ) THEN 1 ELSE 0
    END
{%- endmacro %}

{# A statistic, raised where need be to this much per allocation. #}
{% macro at_least(statistic, mean) %}
CASE WHEN {{ statistic }} >= CAST(alloc_count AS DOUBLE) * {{ mean }} THEN {{ statistic }} ELSE CAST(round(CAST(alloc_count AS DOUBLE) * {{ mean }}) AS BIGINT) END
{%- endmacro %}

{# A density that is not hot, and that no fit of the thresholds makes cold: 10 or 1,000 accesses per byte and second, and at least twice the cold threshold. #}
{% macro not_cold_density() %}
{{ at_least("total_lifetime_access_density", "CASE WHEN $cold_density > 500 THEN $cold_density * 200 WHEN $cold_density > 5 THEN 100000 ELSE 1000 END") }}
{%- endmacro %}

{# The parameters that `matching_sites` needs. #}
{% macro pattern_parameters() %}
-- @param runs heap-runs= Which runs to take.
-- @param pattern pattern Text, or a regular expression, in the name of a function.
-- @param by owner|function|inclusive=inclusive Stacks that such a function owns, whose leaf it is, or that hold it.
{%- endmacro %}

{# The selected rows of `alloc_sites`, each with whether `$pattern` matches its stack. #}
{% macro matching_sites() %}
  SELECT
    run_id, stack_id, alloc_count, total_lifetime, total_lifetime_access_density,
    alloc_count IS NOT NULL AND CASE $by
      WHEN 'owner' THEN owner IN (SELECT function FROM pattern_functions)
      WHEN 'function' THEN function IN (SELECT function FROM pattern_functions)
      ELSE EXISTS (
        SELECT 1 FROM stack_frames f WHERE f.stack_id = a.stack_id AND f.function IN (SELECT function FROM pattern_functions)
      )
    END AS is_match
  FROM alloc_sites a
  WHERE run_id IN (SELECT run_id FROM selected_runs)
{%- endmacro %}

{# The selected rows of `sample_contexts` that have no checksum, or their function's latest. #}
{% macro current_records() %}
  WITH records AS MATERIALIZED (
    SELECT run_id, context_id, guid, checksum FROM sample_contexts WHERE run_id IN (SELECT run_id FROM selected_runs)
  ), checksums AS (
    SELECT guid, checksum, rank() OVER (PARTITION BY guid ORDER BY time DESC, run_id DESC) AS age
    FROM (SELECT DISTINCT run_id, guid, checksum FROM records WHERE checksum IS NOT NULL) seen
    JOIN runs USING (run_id)
  )
  SELECT run_id, context_id FROM records WHERE checksum IS NULL
  UNION ALL
  SELECT run_id, context_id FROM records JOIN checksums USING (guid, checksum) WHERE age = 1
{%- endmacro %}
