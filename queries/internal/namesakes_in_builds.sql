-- The builds of the runs in `runs_to_join` that have each of the functions in `namesakes`.
-- A run without a build id is a build by itself.
WITH costs AS MATERIALIZED (
  SELECT run_id, function FROM function_costs
  WHERE run_id IN (SELECT run_id FROM runs_to_join) AND function IN (SELECT function FROM namesakes)
  UNION ALL
  SELECT run_id, function FROM sample_costs
  WHERE run_id IN (SELECT run_id FROM runs_to_join) AND function IN (SELECT function FROM namesakes)
  UNION ALL
  SELECT run_id, function FROM counter_functions
  WHERE run_id IN (SELECT run_id FROM runs_to_join) AND function IN (SELECT function FROM namesakes)
), builds AS MATERIALIZED (
  SELECT DISTINCT function, coalesce(build_id, CAST(run_id AS TEXT)) AS build FROM costs JOIN runs USING (run_id)
), symbols AS MATERIALIZED (
  SELECT function, min(canonical_guid) AS canonical_guid, min(linkage_name) AS symbol
  FROM functions
  WHERE function IN (SELECT function FROM namesakes)
  GROUP BY function
)
SELECT * FROM builds JOIN symbols USING (function);
