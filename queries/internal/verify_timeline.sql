-- Each kind of fault in the timeline of run ?1, and how many there are.
WITH held AS (
  SELECT * FROM heap_holding WHERE run_id = ?1
), moments AS (
  SELECT
    moment,
    min(time_ms) AS time_ms,
    count(DISTINCT time_ms) AS times,
    group_concat(place || ':' || coalesce(function_key, ''), ',' ORDER BY place) AS owners
  FROM held
  GROUP BY moment
), steps AS (
  SELECT *, row_number() OVER in_order - 1 AS number, lag(owners) OVER in_order AS owners_before
  FROM moments
  WINDOW in_order AS (ORDER BY moment)
)
SELECT 'moments of run ' || ?1 || ' whose number, time or owners do not fit the others', count(*)
FROM steps
WHERE moment <> number OR times > 1 OR owners <> owners_before
UNION ALL
SELECT 'timelines of run ' || ?1 || ' whose largest moment is not its peak', count(*)
FROM heap_totals
WHERE run_id = ?1 AND peak < 9007199254740992
  -- Floats cannot overflow, and are exact below 2^53.
  AND peak <> (SELECT max(size) FROM (SELECT total(bytes) AS size FROM held GROUP BY moment))
