{% from "parts/runs.sql" import runs_in_order %}
{% macro join_fit(name, part) %}
JOIN fits {{ name }} ON {{ name }}.series = o.series AND {{ name }}.owner = o.owner AND {{ name }}.part = {{ part }}
{%- endmacro %}
-- Owners whose live bytes keep growing, over the dumps of a process or the runs of a program.
--
-- Each process with several dumps is a series. So are the recordings of one program by one
-- profiler, in which a process counts with its last dump; `process` is then NULL. An owner that is
-- absent from a run holds 0 there. One is listed if it rises steadily, or if a line through its
-- bytes rises by more than their scatter explains. It is left out if it has levelled off since, as
-- a cache does that has filled. Of two runs, one rise is enough.
--
-- `bytes_per_hour` is the slope of that line. It is NULL unless the runs have times of their own.
--
-- @param runs heap-series= Which runs to follow.
-- @param share share= In place of the trend: of the steps at which an owner's bytes changed, how many must be rises.
-- @param min_bytes integer=1 The least growth from first to last.
-- @param needs measure=live The runs must have recorded this.
-- @param limit integer=20 The most rows to show.
-- @empty no owner keeps growing in these runs. Left out are those that levelled off, rose only once, were freed again, or grew by less than their noise or than min_bytes; `trend OWNER --measure live` shows what one held
WITH timed AS MATERIALIZED (
{{ runs_in_order() }}
), at_exit AS MATERIALIZED (
  -- The dumps that jemalloc and our recorder take when a process has ended.
  SELECT run_id, process
  FROM timed
  WHERE source LIKE '%.f.heap%'
    OR profiler = 'builtin' AND run_id NOT IN (SELECT run_id FROM run_labels WHERE key = 'running')
), members AS MATERIALIZED (
  SELECT 'process ' || process AS series, process, program, profiler, run_id, place, run_id AS point FROM timed WHERE process IS NOT NULL
  UNION ALL
  -- What grows for as long as a process runs may be freed just before its dump at exit.
  SELECT 'running ' || process, process, program, profiler, run_id, place, run_id
  FROM timed
  WHERE run_id NOT IN (SELECT run_id FROM at_exit)
    AND process IN (SELECT process FROM at_exit)
    AND process IN (SELECT process FROM timed GROUP BY process HAVING count(*) > 3)
  UNION ALL
  -- The processes of one recording add up.
  SELECT profiler || ' of ' || coalesce(program, ''), NULL, program, profiler, run_id, place, recording_id
  FROM timed
  WHERE process IS NULL OR place IN (SELECT max(place) FROM timed GROUP BY process)
), points AS MATERIALIZED (
  SELECT
    series, point, min(m.process) AS process, min(m.program) AS program, min(m.profiler) AS profiler,
    coalesce(max(sample_period), 0) AS sample_period,
    row_number() OVER (PARTITION BY series ORDER BY min(m.place)) AS step,
    count(*) OVER (PARTITION BY series) AS runs,
    CASE WHEN min(has_own_time) = 1 THEN max(unixepoch(time)) END AS seconds
  FROM members m JOIN timed USING (run_id)
  GROUP BY series, point
), held AS MATERIALIZED (
  SELECT series, step, runs, function AS owner, clamped_sum(owned_live) AS bytes
  FROM points JOIN members USING (series, point) CROSS JOIN function_costs c
  WHERE c.run_id = members.run_id AND runs > 1 AND owned_live > 0
  GROUP BY series, step, runs, function
), changing AS MATERIALIZED (
  -- The owners that hold something at the last step, and at some step held less.
  SELECT series, owner, max(CASE WHEN step = runs THEN bytes END) AS last_bytes
  FROM held
  GROUP BY series, runs, owner
  HAVING max(step) = runs AND (count(*) < runs OR min(bytes) < max(CASE WHEN step = runs THEN bytes END))
), steps AS MATERIALIZED (
  SELECT
    p.*, o.owner, coalesce(h.bytes, 0) AS bytes,
    CAST(coalesce(h.bytes, 0) - last_bytes AS DOUBLE) AS y,
    CAST(seconds - min(seconds) OVER in_order AS DOUBLE) AS t,
    CAST(coalesce(h.bytes, 0) - lag(coalesce(h.bytes, 0)) OVER in_order AS DOUBLE) AS change
  FROM changing o
  JOIN points p ON p.series = o.series
  LEFT JOIN held h ON h.series = p.series AND h.step = p.step AND h.owner = o.owner
  WINDOW in_order AS (PARTITION BY p.series, o.owner ORDER BY p.step)
), owners AS MATERIALIZED (
  SELECT
    series, owner, min(program) AS program, min(profiler) AS profiler, min(process) AS process, runs,
    max(CASE WHEN step = 1 THEN bytes END) AS first_bytes,
    max(CASE WHEN step = runs THEN bytes END) AS last_bytes,
    -- An estimate shifts a little by rounding, without any sample having come or gone.
    count(CASE WHEN change > sample_period / 100.0 THEN 1 END) AS rises,
    count(CASE WHEN -change > sample_period / 100.0 THEN 1 END) AS falls,
    -- How much sampling alone makes such an amount vary.
    pow(avg(CAST(sample_period AS DOUBLE) * bytes), 0.5) AS noise,
    max(sample_period) AS sample_period,
    count(seconds) = runs AS has_times
  FROM steps
  GROUP BY series, runs, owner
), stretches AS (
  -- A line is fitted to the whole series, and to its last half, third and quarter.
  SELECT *, CASE WHEN step > first_step THEN change END AS inner_change
  FROM (
    SELECT steps.*, part, runs - quotient(runs - 1, part) AS first_step
    FROM steps CROSS JOIN (SELECT 1 AS part UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4) parts
  ) parted
  WHERE step >= first_step
), sums AS (
  -- Sums of squares and products about the means. `y` counts from the last amount.
  SELECT
    series, owner, part, count(*) AS n, avg(y) AS mean,
    nullif(count(*) * (pow(count(*), 2) - 1) / 12, 0) AS xx,
    sum(step * y) - avg(step) * sum(y) AS xy,
    sum(y * y) - avg(y) * sum(y) AS yy,
    sum(inner_change) AS net, sum(inner_change * inner_change) AS changes_squared,
    max(inner_change) + CASE WHEN min(inner_change) < 0 THEN min(inner_change) ELSE 0 END AS jump,
    -- Times are whole seconds, so two that differ by one may be a moment apart.
    CASE WHEN max(t) - min(t) >= 2 THEN (sum(t * y) - avg(t) * sum(y)) / (sum(t * t) - avg(t) * sum(t)) END AS per_second
  FROM stretches
  GROUP BY series, owner, part
), lines AS (
  SELECT
    *, xy / xx AS slope, xy / xx * (n - 1) AS rise, abs(yy - xy * xy / xx) AS scatter,
    abs(changes_squared - 2 * net * xy / xx + (n - 1) * pow(xy / xx, 2)) AS roughness
  FROM sums
), fits AS MATERIALIZED (
  -- It rises beyond chance, not by one jump alone, and the last amount is above the line's start.
  SELECT *, n >= 5 AND slope > 3.3 * error AND rise > 2 * jump AND mean - rise / 2 < 0 AS is_rising
  FROM (
    -- The standard error of the slope. Amounts that wander slowly say less than their number
    -- suggests, which the last factor allows for; it comes from the Durbin-Watson statistic.
    SELECT *, pow(
      coalesce(scatter / nullif(n - 2, 0), 0) / xx
        * CASE WHEN roughness > 0 AND roughness < 2 * scatter THEN 4 * scatter / roughness - 1 ELSE 1 END,
      0.5
    ) AS error
    FROM lines
  ) with_errors
), levelled AS MATERIALIZED (
  -- The last third or quarter rises far more slowly than what came before.
  SELECT DISTINCT o.series, o.owner
  FROM owners o
  {{ join_fit("whole", 1) }}
  {{ join_fit("half", 2) }}
  JOIN fits tail ON tail.series = o.series AND tail.owner = o.owner AND tail.part > 2
  WHERE tail.n >= 3
    AND tail.slope + 2 * tail.error < CASE
      WHEN tail.slope <= 2 * tail.error THEN whole.slope * 2 / 3  -- it may have stopped
      WHEN tail.slope < whole.slope / 10 THEN half.slope * 0.8  -- it creeps up to a limit
      ELSE half.slope / 2
    END
    -- Rare rises may skip it by chance, and more so those of single samples. So several must have been due.
    AND rises * (tail.n - 1) >= CASE WHEN whole.rise < 3.0 * rises * sample_period THEN 4 ELSE 2 END * (runs - tail.n)
), judged AS (
  SELECT
    o.*,
    -- A dip at the end, or a burst at the start, may hide the growth between them.
    CASE WHEN last_bytes > first_bytes THEN last_bytes - first_bytes WHEN half.is_rising THEN half.rise WHEN whole.is_rising THEN whole.rise END AS grown,
    rises >= 2 AND half.net > sample_period / 100.0 AND rises >= coalesce(CAST($share AS DOUBLE), 0.9) * (rises + falls) - 1e-9 AS is_steady,
    half.is_rising OR whole.is_rising AND half.slope > whole.slope / 3 AS has_trend,
    levelled.owner IS NOT NULL AS has_levelled,
    noise = 0 OR rises >= 4 AND falls = 0 OR half.rise > 4 * noise OR half.rise > 2 * noise AND whole.rise > 4 * noise AS is_beyond_noise,
    -- After a warm-up, only the second half has the rate at which it goes on.
    3600 * coalesce(CASE WHEN half.n >= 3 AND abs(half.slope - whole.slope) > 2 * half.error THEN half.per_second END, whole.per_second) AS per_hour
  FROM owners o
  {{ join_fit("whole", 1) }}
  {{ join_fit("half", 2) }}
  LEFT JOIN levelled ON levelled.series = o.series AND levelled.owner = o.owner
), growing AS (
  SELECT *, row_number() OVER (PARTITION BY coalesce(process, series), owner ORDER BY runs DESC) AS choice
  FROM judged
  WHERE grown >= $min_bytes
    AND (runs = 2 OR (is_steady OR has_trend AND CAST($share AS DOUBLE) IS NULL) AND is_beyond_noise AND NOT has_levelled)
)
SELECT
  owner,
  first_bytes,
  last_bytes,
  last_bytes - first_bytes AS change_bytes,
  round(CAST(last_bytes - first_bytes AS DOUBLE) * 100 / nullif(first_bytes, 0), 2) AS growth,
  runs,
  program,
  profiler,
  process,
  CASE WHEN has_times AND abs(per_hour) < 9e18 THEN CAST(round(per_hour) AS BIGINT) END AS bytes_per_hour
FROM growing
WHERE choice = 1
ORDER BY 4 DESC, 1, 7 NULLS LAST, 8, 9 NULLS LAST
LIMIT $limit;
