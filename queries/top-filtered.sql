-- As `top`, over some of the stacks. Shares are of the whole.
--
-- @param runs runs= Which runs to add up.
-- @param measure measure= bytes, allocs, accesses, lifetime or samples.
-- @param by owner|function|inclusive=owner Whom a stack is charged to: its owner, its leaf, or each function in it.
-- @param focus pattern= Only stacks that hold a matching function.
-- @param ignore pattern= No stacks that hold a matching function.
-- @param limit integer=20 The most rows to show.
WITH total AS (
  SELECT clamped_sum(amount) AS amount FROM measured_runs WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs)
), stacks AS MATERIALIZED (
  SELECT stack_id, min(function) AS function, min(owner) AS owner, clamped_sum(amount) AS amount
  FROM measured_stacks
  WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs) AND amount > 0
  GROUP BY stack_id
), kept AS (
  SELECT * FROM stacks s
  WHERE ($focus IS NULL OR EXISTS (
    SELECT 1 FROM measured_frames f WHERE f.stack_id = s.stack_id AND f.function IN (SELECT function FROM focus_functions)
  )) AND ($ignore IS NULL OR NOT EXISTS (
    SELECT 1 FROM measured_frames f WHERE f.stack_id = s.stack_id AND f.function IN (SELECT function FROM ignore_functions)
  ))
), charged AS (
  SELECT stack_id, CASE $by WHEN 'owner' THEN owner ELSE function END AS function, amount FROM kept WHERE $by <> 'inclusive'
  UNION
  SELECT k.stack_id, f.function, k.amount FROM kept k JOIN measured_frames f ON f.stack_id = k.stack_id WHERE $by = 'inclusive'
), top AS MATERIALIZED (
  SELECT function, clamped_sum(amount) AS amount FROM charged WHERE function IS NOT NULL GROUP BY function ORDER BY 2 DESC, 1 LIMIT $limit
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
