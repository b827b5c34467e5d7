{% from "parts/changes.sql" import largest_changes, old_and_new_means, old_and_new_runs %}
{% from "parts/measures.sql" import measure_names %}
-- The call paths through one function that changed between two selections.
--
-- A path is functions without lines or wrappers, some way above and below it, and then the owner.
--
-- @param old runs The earlier runs.
-- @param new runs The later runs.
-- @param function function The function.
-- @param measure measure= {{ measure_names() }}.
-- @param by owner|function|inclusive=inclusive Stacks that it owns, whose leaf it is, or that hold it.
-- @param depth integer=4 How many frames to each side tell paths apart.
-- @param limit integer=20 The most rows to show.
WITH stacks AS MATERIALIZED (
  SELECT run_id, stack_id, owner, amount
  FROM measured_stacks
  WHERE measure = $measure AND run_id IN ({{ old_and_new_runs() }}) AND (amount > 0 OR amount IS NULL)
    AND ($by = 'inclusive' OR $function = CASE $by WHEN 'owner' THEN owner ELSE function END)
), places AS MATERIALIZED (
  SELECT stack_id, owner, (
    SELECT depth FROM measured_frames f WHERE f.stack_id = s.stack_id AND f.function = $function ORDER BY depth LIMIT 1
  ) AS own
  FROM (SELECT DISTINCT stack_id, owner FROM stacks) s
), middles AS MATERIALIZED (
  SELECT stack_id, owner, (
    SELECT ' > ' || string_agg(function, ' > ' ORDER BY depth DESC) FROM (
      SELECT depth, function FROM measured_frames f
      WHERE f.stack_id = p.stack_id AND abs(f.depth - p.own) <= $depth AND (f.is_wrapper = 0 OR f.function = $function)
      -- Without a limit, SQLite would aggregate first and read every stack.
      LIMIT 100000
    )
  ) AS middle
  FROM places p
  WHERE own IS NOT NULL
), paths AS (
  SELECT stack_id, substr(middle, 4) || CASE WHEN instr(middle || ' > ', ' > ' || owner || ' > ') > 0 THEN '' ELSE ' … ' || owner END AS path
  FROM middles
), costs AS (
  SELECT path, run_id, clamped_sum(amount) AS amount FROM paths JOIN stacks USING (stack_id) GROUP BY path, run_id
), means AS (
  SELECT
    path,
{{ old_and_new_means() }}
  FROM costs
  GROUP BY path
)
{{ largest_changes(of="path") }};
