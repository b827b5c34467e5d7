-- The builds that have each of the functions in ?1, a JSON array of keys: the build of the run ?2,
-- or all if that is NULL. A run without a build id is a build by itself.
WITH builds AS MATERIALIZED (
  SELECT run_id, coalesce(build_id, CAST(run_id AS TEXT)) AS build
  FROM run
  WHERE ?2 IS NULL OR build_id = (SELECT build_id FROM run WHERE run_id = ?2)
)
-- The plus makes SQLite read each run's own rows, and not probe every run for every key.
SELECT build, function_key
FROM builds CROSS JOIN function_cost USING (run_id)
WHERE +function_key IN (SELECT value FROM json_each(?1))
UNION
SELECT build, function_key
FROM builds CROSS JOIN sample_cost USING (run_id)
WHERE +function_key IN (SELECT value FROM json_each(?1));
