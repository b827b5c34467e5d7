{% from "parts/recipes.sql" import current_records %}
-- For an export: leaves out the records and counters whose function's control flow has changed since.
--
-- A function's checksum or hash is that of the latest selected run to have one. Records without one stay.
--
-- @param runs mixed-runs= Which runs to take.
WITH current_records AS (
{{ current_records() }}
), ages AS MATERIALIZED (
  SELECT run_id, row_number() OVER (ORDER BY time DESC, run_id DESC) AS age
  FROM runs WHERE kind = 'counter' AND run_id IN (SELECT run_id FROM selected_runs)
), hashes AS (
  SELECT guid, hash, min(age) AS age FROM ages JOIN counter_functions USING (run_id) GROUP BY guid, hash
), current_hashes AS MATERIALIZED (
  -- Context-sensitive counters have a hash of their own, whose first digit is 1.
  SELECT guid, hash FROM (
    SELECT guid, hash, rank() OVER (PARTITION BY guid, substr(hash, 1, 1) = '1' ORDER BY age) AS place FROM hashes
  ) ranked
  WHERE place = 1
)
SELECT run_id, context_id, NULL AS guid, NULL AS hash FROM current_records
UNION ALL
SELECT run_id, NULL, guid, hash FROM counter_functions
WHERE run_id IN (SELECT run_id FROM ages) AND guid || hash IN (SELECT guid || hash FROM current_hashes);
