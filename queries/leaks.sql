{% from "parts/runs.sql" import runs_in_order %}
-- Owners whose live bytes keep growing, over the dumps of a process or the runs of a program.
--
-- Each process with several dumps is a series. So are the runs of one program by one profiler, in
-- which a process counts with its last dump; `process` is then NULL. An owner that is absent from a
-- run holds 0 there. One is listed if it rose at least twice, seldom fell, and ends above both its
-- start and its middle, so that a cache which has filled up is not. Of two runs, one rise is enough.
--
-- @param runs heap-series= Which runs to follow.
-- @param share share=90% Of the steps at which an owner's bytes changed, how many must be rises.
-- @param min_bytes integer=1 The least growth from first to last.
-- @param needs measure=live The runs must have recorded this.
-- @param limit integer=20 The most rows to show.
WITH timed AS MATERIALIZED (
{{ runs_in_order() }}
), members AS (
  SELECT 'process ' || process AS series, process, program, profiler, run_id, place FROM timed WHERE process IS NOT NULL
  UNION ALL
  SELECT profiler || ' of ' || coalesce(program, ''), NULL, program, profiler, run_id, place
  FROM timed
  WHERE process IS NULL OR place IN (SELECT max(place) FROM timed GROUP BY process)
), points AS MATERIALIZED (
  SELECT *, row_number() OVER (PARTITION BY series ORDER BY place) AS step, count(*) OVER (PARTITION BY series) AS runs
  FROM members
), held AS (
  SELECT
    series, process, program, profiler, step, runs, function AS owner, owned_live AS bytes,
    CASE WHEN lag(step) OVER in_order = step - 1 THEN lag(owned_live) OVER in_order ELSE 0 END AS bytes_before,
    step < runs AND coalesce(lead(step) OVER in_order, 0) <> step + 1 AS is_gone_next
  FROM points JOIN function_costs USING (run_id)
  WHERE runs > 1 AND owned_live > 0
  WINDOW in_order AS (PARTITION BY series, function ORDER BY step)
), owners AS (
  SELECT
    owner, min(program) AS program, min(profiler) AS profiler, min(process) AS process, runs,
    max(CASE WHEN step = 1 THEN bytes ELSE 0 END) AS first_bytes,
    max(CASE WHEN step = quotient(runs, 2) + 1 THEN bytes ELSE 0 END) AS middle_bytes,
    max(CASE WHEN step = runs THEN bytes ELSE 0 END) AS last_bytes,
    count(CASE WHEN step > 1 AND bytes > bytes_before THEN 1 END) AS rises,
    count(CASE WHEN bytes < bytes_before THEN 1 END) + count(CASE WHEN is_gone_next THEN 1 END) AS falls
  FROM held
  GROUP BY series, runs, owner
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
  process
FROM owners
WHERE last_bytes > first_bytes AND last_bytes - first_bytes >= $min_bytes
  AND (runs = 2 OR rises >= 2 AND last_bytes > middle_bytes AND CAST(rises AS DOUBLE) / (rises + falls) >= $share)
ORDER BY 4 DESC, 1, 7 NULLS LAST, 8, 9 NULLS LAST
LIMIT $limit;
