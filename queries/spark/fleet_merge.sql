-- Sums the heap runs of one build into one run. Each `all_TABLE` has the rows of those runs, with
-- the run's `age`, and each statement here gives a table of the result. A line that holds
-- `$measure` or `$statistic` is repeated for each of the measures in sums.py.

-- @setup
CREATE OR REPLACE TEMPORARY FUNCTION unsigned(x BIGINT) RETURNS DECIMAL(22, 0)
RETURN CAST(x AS DECIMAL(21, 0)) + CASE WHEN x < 0 THEN 18446744073709551616BD ELSE 0 END;

-- @setup
CREATE OR REPLACE TEMPORARY FUNCTION bits(x DECIMAL(38, 0)) RETURNS BIGINT
RETURN CAST(CASE WHEN x > 18446744073709551615BD THEN -1 WHEN x > 9223372036854775807 THEN x - 18446744073709551616BD ELSE x END AS BIGINT);

-- @setup
-- A function's cost in one role. If no stack gives it that role, the cost is 0, provided that
-- the run has the measure at all.
CREATE OR REPLACE TEMPORARY FUNCTION cost(has_role BOOLEAN, in_role DECIMAL(38, 0), is_measured BOOLEAN) RETURNS DECIMAL(38, 0)
RETURN CASE WHEN has_role THEN in_role WHEN is_measured THEN 0 END;

-- @setup
-- Rounded down. A run that has the measure, but not the stack, counts as 0.
CREATE OR REPLACE TEMPORARY FUNCTION per_run(total DECIMAL(38, 0), runs BIGINT) RETURNS DECIMAL(38, 0)
RETURN (total - total % nullif(runs, 0)) / nullif(runs, 0);

-- @setup needs alloc_sites
-- Each row is compared with what the older rows of its stack have summed to. A counter goes up
-- only once some row has it.
CREATE OR REPLACE TEMPORARY VIEW compared_runs AS
SELECT
  *,
  unsigned(alloc_timestamp) < unsigned(last(dealloc_timestamp, true) OVER older) AND count(num_lifetime_overlaps) OVER so_far > 0 AS is_overlap,
  alloc_cpu_id = last(alloc_cpu_id, true) OVER older AND count(num_same_alloc_cpu) OVER so_far > 0 AS is_same_alloc_cpu,
  dealloc_cpu_id = last(dealloc_cpu_id, true) OVER older AND count(num_same_dealloc_cpu) OVER so_far > 0 AS is_same_dealloc_cpu
FROM all_alloc_sites
WINDOW
  older AS (PARTITION BY stack_id ORDER BY age ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING),
  so_far AS (PARTITION BY stack_id ORDER BY age ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW);

-- @setup needs alloc_sites
CREATE OR REPLACE TEMPORARY VIEW summed_stacks AS
SELECT
  stack_id,
  max(age) AS last_age,
  max_by(context_id, age) AS context_id,
  max_by(leaf_guid, age) AS leaf_guid,
  max_by(owner_guid, age) AS owner_guid,
  max_by(owner_file, age) AS owner_file,
  max_by(owner_line, age) AS owner_line,
  max_by(path_id, CASE WHEN path_id IS NOT NULL THEN age END) AS path_id,
  max(allocator) AS allocator,
  max_by(callsites, age) AS callsites,
  bits(sum(unsigned(alloc_count))) AS alloc_count,
  bits(sum(unsigned(total_access_count))) AS total_access_count,
  bits(min(unsigned(min_access_count))) AS min_access_count,
  bits(max(unsigned(max_access_count))) AS max_access_count,
  bits(sum(unsigned(total_size))) AS total_size,
  bits(min(unsigned(min_size))) AS min_size,
  bits(max(unsigned(max_size))) AS max_size,
  max_by(alloc_timestamp, CASE WHEN alloc_timestamp IS NOT NULL THEN age END) AS alloc_timestamp,
  max_by(dealloc_timestamp, CASE WHEN dealloc_timestamp IS NOT NULL THEN age END) AS dealloc_timestamp,
  bits(sum(unsigned(total_lifetime))) AS total_lifetime,
  bits(min(unsigned(min_lifetime))) AS min_lifetime,
  bits(max(unsigned(max_lifetime))) AS max_lifetime,
  max_by(alloc_cpu_id, CASE WHEN alloc_cpu_id IS NOT NULL THEN age END) AS alloc_cpu_id,
  max_by(dealloc_cpu_id, CASE WHEN dealloc_cpu_id IS NOT NULL THEN age END) AS dealloc_cpu_id,
  bits(sum(unsigned(num_migrated_cpu))) AS num_migrated_cpu,
  bits(sum(unsigned(num_lifetime_overlaps)) + count_if(is_overlap)) AS num_lifetime_overlaps,
  bits(sum(unsigned(num_same_alloc_cpu)) + count_if(is_same_alloc_cpu)) AS num_same_alloc_cpu,
  bits(sum(unsigned(num_same_dealloc_cpu)) + count_if(is_same_dealloc_cpu)) AS num_same_dealloc_cpu,
  min_by(data_type_id, CASE WHEN data_type_id IS NOT NULL THEN age END) AS data_type_id,
  bits(sum(unsigned(total_access_density))) AS total_access_density,
  bits(min(unsigned(min_access_density))) AS min_access_density,
  bits(max(unsigned(max_access_density))) AS max_access_density,
  CASE WHEN count(total_lifetime_access_density) > 0 THEN bits(sum(coalesce(unsigned(total_lifetime_access_density), 1000 * unsigned(alloc_count)))) END AS total_lifetime_access_density,
  bits(min(unsigned(min_lifetime_access_density))) AS min_lifetime_access_density,
  bits(max(unsigned(max_lifetime_access_density))) AS max_lifetime_access_density,
  bits(per_run(sum(unsigned(peak_bytes)), max(runs_with_peak))) AS peak_bytes,
  bits(per_run(sum(unsigned(live_bytes)), max(runs_with_live))) AS live_bytes,
  bits(per_run(sum(unsigned(live_count)), max(runs_with_live))) AS live_count,
  bits(sum(unsigned(temporary_count))) AS temporary_count
FROM compared_runs
CROSS JOIN (
  -- The processes of a recording add up, so together they count as one run.
  SELECT count(peak) AS runs_with_peak, count(live) AS runs_with_live
  FROM (SELECT max(peak) AS peak, max(live) AS live FROM all_run GROUP BY coalesce(recording, run))
)
GROUP BY stack_id;

-- @table alloc_sites
-- Stacks that differ only outside the program are one context. An export folds them in the order of
-- their last runs, and then of their values. One run cannot tell that order, so whatever depends on
-- it is folded here, and only the last stack of a context keeps it.
WITH ordered AS (
  SELECT
    *,
    CASE WHEN context_id IS NULL THEN stack_id END AS alone,
    row_number() OVER (PARTITION BY context_id, CASE WHEN context_id IS NULL THEN stack_id END ORDER BY last_age, transform(array(
      alloc_count, total_access_count, min_access_count, max_access_count, total_size, min_size, max_size,
      alloc_timestamp, dealloc_timestamp, total_lifetime, min_lifetime, max_lifetime, alloc_cpu_id, dealloc_cpu_id,
      num_migrated_cpu, num_lifetime_overlaps, num_same_alloc_cpu, num_same_dealloc_cpu, data_type_id,
      total_access_density, min_access_density, max_access_density, total_lifetime_access_density,
      min_lifetime_access_density, max_lifetime_access_density
    ), x -> x ^ shiftleft(1L, 63))) AS place
  FROM summed_stacks
), compared AS (
  SELECT
    *,
    place = max(place) OVER context AS is_last,
    unsigned(alloc_timestamp) < unsigned(last(dealloc_timestamp, true) OVER older) AS is_overlap,
    alloc_cpu_id = last(alloc_cpu_id, true) OVER older AS is_same_alloc_cpu,
    dealloc_cpu_id = last(dealloc_cpu_id, true) OVER older AS is_same_dealloc_cpu
  FROM ordered
  WINDOW
    context AS (PARTITION BY context_id, alone),
    older AS (PARTITION BY context_id, alone ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
SELECT
  * EXCEPT (
    num_lifetime_overlaps, num_same_alloc_cpu, num_same_dealloc_cpu,
    alloc_timestamp, dealloc_timestamp, alloc_cpu_id, dealloc_cpu_id, data_type_id
  ),
  bits(unsigned(num_lifetime_overlaps) + CASE WHEN is_overlap THEN 1 ELSE 0 END) AS num_lifetime_overlaps,
  bits(unsigned(num_same_alloc_cpu) + CASE WHEN is_same_alloc_cpu THEN 1 ELSE 0 END) AS num_same_alloc_cpu,
  bits(unsigned(num_same_dealloc_cpu) + CASE WHEN is_same_dealloc_cpu THEN 1 ELSE 0 END) AS num_same_dealloc_cpu,
  CASE WHEN is_last THEN last(compared.alloc_timestamp, true) OVER so_far END AS alloc_timestamp,
  CASE WHEN is_last THEN last(compared.dealloc_timestamp, true) OVER so_far END AS dealloc_timestamp,
  CASE WHEN is_last THEN last(compared.alloc_cpu_id, true) OVER so_far END AS alloc_cpu_id,
  CASE WHEN is_last THEN last(compared.dealloc_cpu_id, true) OVER so_far END AS dealloc_cpu_id,
  CASE WHEN is_last THEN first(compared.data_type_id, true) OVER so_far END AS data_type_id
FROM compared
WINDOW so_far AS (PARTITION BY context_id, alone ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW);

-- @table functions
-- Each warehouse tags the symbols whose printed names agree, but only among those that it knows.
-- Rust's symbols keep the name that they came with.
WITH candidates AS (
  SELECT
    best.*,
    regexp_replace(best.name, ' #[0-9a-f]{8}$', '') AS untagged,
    NOT regexp_like(best.linkage_name, '^(_R|_ZN.*17h[0-9a-f]{16}E)') AS takes_tag
  FROM (SELECT max_by(struct(* EXCEPT (run, age)), struct(linkage_name IS NOT NULL, is_own, age)) AS best FROM all_functions GROUP BY guid)
)
SELECT
  * EXCEPT (name),
  CASE
    WHEN takes_tag AND (min(canonical_guid) OVER namesakes <> max(canonical_guid) OVER namesakes OR bool_or(name <> untagged) OVER namesakes)
    THEN untagged || ' #' || left(printf('%016x', canonical_guid), 8)
    ELSE name
  END AS name
FROM candidates
WINDOW namesakes AS (PARTITION BY untagged, takes_tag);

-- @table callsites
SELECT callsite_id, position, guid, line_offset, column_number, is_inline, max(is_own) AS is_own FROM all_callsites GROUP BY ALL;

-- @table modules
SELECT build_id, max(name) AS name, max(is_own) AS is_own FROM all_modules GROUP BY ALL;

-- @table histograms
SELECT stack_id, transform(array_sort(collect_list(struct(place, total))), pair -> pair.total) AS counts
FROM (SELECT stack_id, place, bits(sum(unsigned(n))) AS total FROM all_histograms LATERAL VIEW posexplode(counts) AS place, n GROUP BY ALL)
GROUP BY stack_id;

-- @table calls
SELECT guid, callsite_id, max(is_declared) AS is_declared, array_distinct(flatten(collect_set(callees))) AS callees
FROM all_calls
GROUP BY guid, callsite_id;

-- @table data_accesses
SELECT symbol, literal_hash, bits(sum(unsigned(access_count))) AS access_count, locations, min(struct(age, place)) AS first_seen
FROM (SELECT *, monotonically_increasing_id() AS place FROM all_data_accesses)
GROUP BY symbol, literal_hash, locations, access_count IS NULL
ORDER BY first_seen;

-- @table function_costs needs alloc_sites callsites functions
-- Functions of one name share a row, under the lowest of their GUIDs.
WITH named AS (
  SELECT callsite_id, name, guid FROM callsites JOIN functions USING (guid)
), names AS (
  SELECT name, bits(min(unsigned(guid))) AS guid FROM named GROUP BY name
), chains AS (
  SELECT callsite_id, collect_set(names.guid) AS guids FROM named JOIN names USING (name) GROUP BY callsite_id
), held AS (
  SELECT /*+ BROADCAST(chains) */ stack_id, array_distinct(flatten(collect_list(guids))) AS guids
  FROM (SELECT stack_id, explode(callsites) AS callsite_id FROM alloc_sites) JOIN chains USING (callsite_id)
  GROUP BY stack_id
), inclusive AS (
  SELECT
    bits(sum(unsigned($statistic))) AS inclusive_$measure,
    guid
  FROM held JOIN alloc_sites USING (stack_id) LATERAL VIEW explode(guids) AS guid
  GROUP BY guid
), as_leaf AS (
  SELECT
    sum(unsigned($statistic)) AS leaf_$measure,
    name AS leaf
  FROM alloc_sites JOIN functions ON guid = leaf_guid
  GROUP BY name
), as_owner AS (
  SELECT
    sum(unsigned($statistic)) AS owner_$measure,
    name AS owner
  FROM alloc_sites JOIN functions ON guid = owner_guid
  GROUP BY name
), measured AS (
  SELECT
    count($statistic) > 0 AS has_$statistic,
    count(*) AS site_count
  FROM alloc_sites
)
SELECT
  bits(cost(leaf IS NOT NULL, leaf_$measure, has_$statistic)) AS self_$measure,
  inclusive_$measure,
  bits(cost(owner IS NOT NULL, owner_$measure, has_$statistic)) AS owned_$measure,
  guid
FROM inclusive JOIN names USING (guid) LEFT JOIN as_leaf ON name = leaf LEFT JOIN as_owner ON name = owner
CROSS JOIN measured;

-- @table run needs alloc_sites
SELECT
  r.* EXCEPT (
    $measure,
    run, age, contexts
  ),
  totals.*
FROM (SELECT * FROM all_run ORDER BY age DESC LIMIT 1) r, (
  SELECT
    bits(sum(unsigned($statistic))) AS $measure,
    count(*) AS contexts
  FROM alloc_sites
) totals;
