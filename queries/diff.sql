{% from "parts/changes.sql" import largest_changes, old_and_new_means, old_and_new_runs %}
{% from "parts/measures.sql" import measure_names %}
{% from "parts/top.sql" import charged_amount %}
-- What changed between two selections, the largest change first.
--
-- Each side is a mean per recording. Builds are joined by function, so moved lines do not matter.
--
-- @param old runs The earlier runs.
-- @param new runs The later runs.
-- @param measure measure= {{ measure_names() }}.
-- @param by owner|function|inclusive=owner Whom a stack is charged to: its owner, its leaf, or each function in it.
-- @param limit integer=20 The most rows to show.
WITH costs AS (
  SELECT run_id, function, {{ charged_amount() }} AS amount
  FROM measured_functions
  WHERE measure = $measure AND run_id IN ({{ old_and_new_runs() }})
), means AS (
  SELECT
    function,
{{ old_and_new_means() }}
  FROM costs
  WHERE amount > 0 OR amount IS NULL
  GROUP BY function
)
{{ largest_changes(of="function") }};
