-- The functions that both take processor time and own allocations.
--
-- They are ranked by the smaller of their two shares, in percent. That of the samples goes by the
-- default measure of their runs, such as CPU time, if they all have the same.
--
-- @param heap heap-runs= The heap runs.
-- @param cpu sample-runs= The sample runs.
-- @param needs measure=bytes The heap runs must have recorded this.
-- @param limit integer=20 The most rows to show.
WITH bytes AS (
  SELECT function, clamped_sum(owned_bytes) AS amount
  FROM function_costs WHERE run_id IN (SELECT run_id FROM heap_runs) GROUP BY function
), weight AS (
  SELECT CASE WHEN count(DISTINCT measure) = 1 THEN min(measure) ELSE 'samples' END AS name
  FROM measured_runs WHERE is_default = 1 AND run_id IN (SELECT run_id FROM cpu_runs)
), samples AS (
  SELECT
    function,
    clamped_sum(CASE WHEN measure = 'samples' THEN self END) AS samples,
    clamped_sum(CASE WHEN measure = (SELECT name FROM weight) THEN self END) AS amount
  FROM measured_functions WHERE run_id IN (SELECT run_id FROM cpu_runs) GROUP BY function
), shares AS (
  SELECT
    function,
    s.samples,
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
