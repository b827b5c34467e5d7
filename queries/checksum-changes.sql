-- The functions whose control flow changed, so that their old samples no longer apply.
--
-- @param old sample-runs The earlier runs.
-- @param new sample-runs The later runs.
-- @param limit integer=20 The most rows to show.
WITH sides AS (
  SELECT run_id, 0 AS is_new FROM old_runs UNION ALL SELECT run_id, 1 FROM new_runs
), checksums AS (
  SELECT is_new, function, checksum, clamped_sum(self_samples) AS samples
  FROM sides
  JOIN sample_contexts USING (run_id)
  GROUP BY is_new, function, checksum
)
SELECT a.function, a.checksum AS old_checksum, b.checksum AS new_checksum, a.samples AS old_samples, b.samples AS new_samples
FROM checksums a
JOIN checksums b ON b.function = a.function AND b.checksum <> a.checksum
WHERE a.is_new = 0 AND b.is_new = 1
  -- Twins that were joined have a checksum each.
  AND NOT (
    EXISTS (SELECT 1 FROM checksums c WHERE c.function = a.function AND c.is_new = 1 AND c.checksum = a.checksum)
    AND EXISTS (SELECT 1 FROM checksums c WHERE c.function = b.function AND c.is_new = 0 AND c.checksum = b.checksum)
  )
ORDER BY a.samples DESC, 1, 2, 3
LIMIT $limit;
