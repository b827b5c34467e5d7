-- For an export: leaves out the records whose function's control flow has changed since.
--
-- A function's checksum is that of the latest selected run to have one. Records without one stay.
--
-- @param runs sample-runs= Which runs to take.
WITH records AS MATERIALIZED (
  SELECT run_id, context_id, guid, checksum FROM sample_contexts WHERE run_id IN (SELECT run_id FROM selected_runs)
), checksums AS (
  SELECT guid, checksum, rank() OVER (PARTITION BY guid ORDER BY time DESC, run_id DESC) AS age
  FROM (SELECT DISTINCT run_id, guid, checksum FROM records WHERE checksum IS NOT NULL) seen
  JOIN runs USING (run_id)
)
SELECT run_id, context_id FROM records WHERE checksum IS NULL
UNION ALL
SELECT run_id, context_id FROM records JOIN checksums USING (guid, checksum) WHERE age = 1;
