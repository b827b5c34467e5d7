-- The instrumented functions that no selected counter run reached, the largest first.
--
-- `counters` tells their size. Builds are joined by the names of functions, whatever their hashes and folders.
--
-- @param runs counter-runs= Which runs.
-- @empty every instrumented function ran
WITH symbols AS MATERIALIZED (
  SELECT function, guid, max(counters) AS counters, max(max_count) AS max_count, count(DISTINCT run_id) AS runs
  FROM counter_functions
  WHERE run_id IN (SELECT run_id FROM selected_runs)
  GROUP BY function, guid
)
SELECT function, min(guid) AS guid, max(counters) AS counters
FROM symbols
WHERE max_count = 0 AND (
  function NOT IN (SELECT function FROM symbols WHERE max_count > 0)
  -- If every run has it, the namesake that ran is another function.
  OR runs = (SELECT count(*) FROM selected_runs)
)
GROUP BY function
ORDER BY 3 DESC, 1;
