{% from "parts/measures.sql" import measure_names, over_runs %}
{% from "parts/top.sql" import first_lines, focused_stacks, share_of_total, stack_sums, total_of_runs %}
-- The single stacks or contexts that cost the most, with the line in their owner.
--
-- @param runs runs= Which runs to add up.
-- @param measure measure= {{ measure_names() }}.
-- @param focus path= Only stacks that hold a matching function, or a path such as `A > B`.
-- @param ignore path= No stacks that match this.
-- @param callers integer=4 How many of the owner's callers to show.
-- @param limit integer=20 The most rows to show.
WITH total AS (
{{ total_of_runs() }}
), stacks AS MATERIALIZED (
{{ stack_sums() }}
), kept AS (
{{ focused_stacks() }}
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
{{ first_lines(per="function, line_offset", of="SELECT function FROM frames WHERE place = 1") }}
)
SELECT
  coalesce((
    SELECT string_agg(p.function, ' > ' ORDER BY p.place DESC) FROM frames p WHERE p.stack_id = t.stack_id AND p.place - 1 <= $callers
  ), '[unknown]') AS path,
  {{ over_runs("t.amount") }} AS amount,
  {{ share_of_total("t.amount") }} AS share,
  s.file,
  s.line,
  t.stack_id
FROM heaviest t
LEFT JOIN frames f ON f.stack_id = t.stack_id AND f.place = 1
LEFT JOIN sources s ON s.function = f.function AND s.line_offset = f.line_offset AND s.place = 1
ORDER BY 2 DESC, 6;
