-- The single stacks or contexts that cost the most, with the line in their owner.
--
-- @param runs runs= Which runs to add up.
-- @param measure measure= bytes, allocs, accesses, lifetime or samples.
-- @param focus pattern= Only stacks that hold a matching function.
-- @param ignore pattern= No stacks that hold a matching function.
-- @param callers integer=4 How many of the owner's callers to show.
-- @param limit integer=20 The most rows to show.
WITH total AS (
  SELECT clamped_sum(amount) AS amount FROM measured_runs WHERE measure = $measure AND run_id IN (SELECT run_id FROM selected_runs)
), stacks AS MATERIALIZED (
  SELECT stack_id,  clamped_sum(amount) AS amount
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
), heaviest AS MATERIALIZED (
  SELECT * FROM kept ORDER BY amount DESC, stack_id LIMIT $limit
), all_frames AS MATERIALIZED (
  SELECT *, min(is_wrapper) OVER (PARTITION BY stack_id) AS has_only_wrappers
  FROM measured_frames
  WHERE stack_id IN (SELECT stack_id FROM heaviest)
), frames AS MATERIALIZED (
  SELECT stack_id, function, line_offset, row_number() OVER (PARTITION BY stack_id ORDER BY depth) AS place
  FROM all_frames
  WHERE is_wrapper = has_only_wrappers
), sources AS MATERIALIZED (
  SELECT function, line_offset, file, line, row_number() OVER (PARTITION BY function, line_offset ORDER BY run_id DESC, line, file) AS place
  FROM run_modules JOIN source_lines USING (build_id)
  WHERE run_id IN (SELECT max(run_id) FROM run_modules WHERE run_id IN (SELECT run_id FROM selected_runs) GROUP BY build_id)
    AND function IN (SELECT function FROM frames WHERE place = 1) AND line > 0
)
SELECT
  coalesce((
    SELECT string_agg(p.function, ' > ' ORDER BY p.place DESC) FROM frames p WHERE p.stack_id = t.stack_id AND p.place - 1 <= $callers
  ), '[unknown]') AS path,
  t.amount,
  round(CAST(t.amount AS DOUBLE) * 100 / (SELECT nullif(amount, 0) FROM total), 2) AS share,
  s.file,
  s.line,
  t.stack_id
FROM heaviest t
LEFT JOIN frames f ON f.stack_id = t.stack_id AND f.place = 1
LEFT JOIN sources s ON s.function = f.function AND s.line_offset = f.line_offset AND s.place = 1
ORDER BY 2 DESC, 6;
