-- Sums the counter runs of one build into one run, in the form of fleet_merge.sql and with its
-- functions. The runs have the same function at each `place`.

-- @setup needs function_costs
-- The two largest numbers are no counts: they mark a function as hot or warm, and the larger mark wins.
CREATE OR REPLACE TEMPORARY VIEW summed_counters AS
SELECT
  place,
  position,
  coalesce(max(CASE WHEN count IN (-1, -2) THEN count END), bits(least(sum(unsigned(count)), 18446744073709551613BD))) AS count
FROM all_function_costs LATERAL VIEW posexplode(counts) AS position, count
GROUP BY place, position;

-- @table function_costs
WITH summed_counts AS (
  SELECT place, transform(array_sort(collect_list(struct(position, count))), it -> it.count) AS counts
  FROM summed_counters GROUP BY place
), bytes AS (
  SELECT place, position, bit_or(byte) AS byte
  FROM all_function_costs LATERAL VIEW posexplode(bitmap) AS position, byte
  GROUP BY place, position
), summed_bitmaps AS (
  SELECT place, transform(array_sort(collect_list(struct(position, byte))), it -> it.byte) AS bitmap
  FROM bytes GROUP BY place
), seen AS (
  SELECT place, start, slice(targets, start, 3) AS target, element_at(targets, start + 3) AS count
  FROM (SELECT place, targets FROM all_function_costs WHERE size(targets) > 0)
  LATERAL VIEW explode(sequence(1, size(targets), 4)) AS start
), ranked AS (
  -- The order of a site's values decides between equal counts. One run keeps its own, and a sum goes by value.
  SELECT
    place,
    CASE WHEN runs > 1 THEN unsigned(target[2]) ELSE min(start) END AS rank,
    array_append(target, bits(sum(unsigned(count)))) AS cells
  FROM seen, (SELECT count(*) AS runs FROM all_run)
  GROUP BY place, target, runs
), summed_targets AS (
  SELECT place, flatten(transform(array_sort(collect_list(struct(rank, cells))), it -> it.cells)) AS targets
  FROM ranked GROUP BY place
)
SELECT *
FROM (SELECT * EXCEPT (counts, bitmap, targets) FROM all_function_costs WHERE age = 0)
LEFT JOIN summed_counts USING (place)
LEFT JOIN summed_bitmaps USING (place)
LEFT JOIN summed_targets USING (place);

-- @table run needs function_costs
SELECT *
FROM (SELECT * EXCEPT (counts, traces_seen, traces) FROM all_run ORDER BY age DESC LIMIT 1), (
  SELECT CAST(least(coalesce(sum(unsigned(count)), 0), 9223372036854775807) AS BIGINT) AS counts
  FROM function_costs LATERAL VIEW explode(counts) AS count
  WHERE count NOT IN (-1, -2)
), (
  SELECT
    bits(sum(unsigned(traces_seen))) AS traces_seen,
    flatten(transform(array_sort(collect_list(struct(age, traces))), it -> coalesce(it.traces, array()))) AS traces
  FROM all_run
);
