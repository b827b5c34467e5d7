-- The functions that both take processor time and own allocations.
--
-- They are ranked by the smaller of their two shares, in percent.
--
-- @param heap heap-runs= The heap runs.
-- @param cpu sample-runs= The sample runs.
-- @param needs measure=bytes The heap runs must have recorded this.
-- @param limit integer=20 The most rows to show.
WITH bytes AS (
  SELECT function, clamped_sum(owned_bytes) AS amount
  FROM function_costs WHERE run_id IN (SELECT run_id FROM heap_runs) GROUP BY function
), samples AS (
  SELECT function, clamped_sum(self_samples) AS amount
  FROM sample_costs WHERE run_id IN (SELECT run_id FROM cpu_runs) GROUP BY function
), shares AS (
  SELECT
    function,
    s.amount AS samples,
    round(CAST(s.amount AS DOUBLE) * 100 / (SELECT clamped_sum(amount) FROM samples), 2) AS samples_share,
    b.amount AS bytes,
    round(CAST(b.amount AS DOUBLE) * 100 / (SELECT clamped_sum(amount) FROM bytes), 2) AS bytes_share
  -- A name stands for one symbol, without suffixes such as `.llvm.1`.
  FROM samples s JOIN bytes b USING (function)
  WHERE s.amount > 0 AND b.amount > 0
)
SELECT * FROM shares
ORDER BY CASE WHEN samples_share < bytes_share THEN samples_share ELSE bytes_share END DESC, function
LIMIT $limit;
