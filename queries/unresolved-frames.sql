-- The code without a source position, by the bytes that pass through it.
--
-- @param runs heap-runs= Which runs to add up.
-- @param limit integer=20 The most rows to show.
WITH addresses AS (
  SELECT function, min(library) AS library, min(reason) AS reason, count(*) AS addresses FROM unresolved_addresses GROUP BY function
)
SELECT function, library, reason, addresses, clamped_sum(inclusive_bytes) AS bytes
FROM addresses JOIN function_costs USING (function)
WHERE run_id IN (SELECT run_id FROM selected_runs)
GROUP BY function, library, reason, addresses
ORDER BY 5 DESC, 1
LIMIT $limit;
