{% from "parts/numbers.sql" import float32 %}
-- The class that clang gives each context, at its default thresholds.
--
-- One row per (run, context) of MemProf's and DHAT's runs, without those of which an export would have no frame left.
--
-- @column run_id                        INTEGER The run.
-- @column context_id                    TEXT    The compiler's full stack id, 16 hex digits.
-- @column class                         TEXT    `cold` or `notcold`. Without a density, nothing is cold.
-- @column owner                         TEXT    First function from the leaf that is no wrapper.
-- @column total_size                    INTEGER Bytes requested; NULL if unknown, as are the next two.
-- @column alloc_count                   INTEGER Number of allocations.
-- @column total_lifetime                INTEGER Sum of the lifetimes, in ms.
-- @column total_lifetime_access_density INTEGER Sum of the densities, as an export writes it.
CREATE VIEW context_classes AS
-- The compiler computes in 32-bit floats. x * c - (x * c - x), with c = 2^29 + 1, rounds to those.
WITH sums AS (
  SELECT
    run_id,
    context_id,
    min(owner) AS owner,
    sum(CAST(total_size AS REAL)) AS size,
    sum(CAST(alloc_count AS REAL)) AS allocs,
    sum(CAST(total_lifetime AS REAL)) AS lifetime,
    total(coalesce(total_lifetime_access_density, 1000.0 * alloc_count)) AS density
  FROM alloc_sites
  WHERE context_id IS NOT NULL AND run_id NOT IN (SELECT run_id FROM run WHERE profiler <> 'dhat')
  GROUP BY run_id, context_id
), means AS (
  SELECT
    *,
    ({{ float32("lifetime") }}) / nullif({{ float32("allocs") }}, 0) AS mean_lifetime,
    ({{ float32("density") }}) / nullif({{ float32("allocs") }}, 0) AS mean_density
  FROM sums
)
SELECT
  run_id,
  context_id,
  -- In those floats, a hundredth of the density is below 0.05 just if the density is below 5.
  CASE
    WHEN {{ float32("mean_density") }} < 5
      AND {{ float32("mean_lifetime") }} >= 200000 THEN 'cold'
    ELSE 'notcold'
  END AS class,
  owner,
  CAST(size AS INTEGER) AS total_size,
  CAST(allocs AS INTEGER) AS alloc_count,
  CAST(lifetime AS INTEGER) AS total_lifetime,
  CAST(density AS INTEGER) AS total_lifetime_access_density
FROM means;
