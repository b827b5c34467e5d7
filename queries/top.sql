-- The functions that cost the most, with the first of their profiled lines.
--
-- @param runs runs= Which runs to add up.
-- @param measure measure= bytes, allocs, accesses, lifetime or samples.
-- @param by owner|function|inclusive=owner Whom a stack is charged to: its owner, its leaf, or each function in it.
-- @param limit integer=20 The most rows to show.
WITH total AS (
  SELECT clamped_sum(amount) AS amount FROM measured_runs WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs)
), top AS MATERIALIZED (
  SELECT function, clamped_sum(CASE $by WHEN 'owner' THEN owned WHEN 'function' THEN self ELSE inclusive END) AS amount
  FROM measured_functions
  WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs) AND CASE $by WHEN 'owner' THEN owned WHEN 'function' THEN self ELSE inclusive END > 0
  GROUP BY function
  ORDER BY 2 DESC, 1
  LIMIT $limit
), sources AS MATERIALIZED (
  SELECT function, line_offset, file, line, row_number() OVER (PARTITION BY function ORDER BY run_id DESC, line, file) AS place
  FROM run_modules JOIN source_lines USING (build_id)
  WHERE run_id IN (SELECT max(run_id) FROM run_modules WHERE run_id IN (SELECT run_id FROM selected_runs) GROUP BY build_id)
    AND function IN (SELECT function FROM top) AND line > 0
)
SELECT t.function, t.amount, round(CAST(t.amount AS DOUBLE) * 100 / (SELECT nullif(amount, 0) FROM total), 2) AS share, s.file, s.line
FROM top t
LEFT JOIN sources s ON s.function = t.function AND s.place = 1
ORDER BY 2 DESC, 1;
