{% from "parts/recipes.sql" import is_cold, threshold_parameters %}
-- For an export: the fewest contexts that cover a share of the bytes or samples.
--
-- The largest are taken first, each with those that it cannot do without. For an inlinee, those are
-- its callers. For an allocation call that is cold in some contexts and not in others, they are one
-- context for each branch of callers that the compiler tells apart, so that its hints stay the same.
-- Sample runs count in their default measure, such as CPU time, if they all have the same.
--
-- @param runs runs= Which runs to take.
-- @param share share=99% How much of the bytes or samples to cover.
{{ threshold_parameters() }}
WITH RECURSIVE sites AS MATERIALIZED (
  -- A stack without a frame in the program's own code has no context, and stands for itself.
  SELECT run_id, stack_id, coalesce(context_id, stack_id) AS id, alloc_count, coalesce(total_size, live_bytes) AS total_size, total_lifetime, total_lifetime_access_density
  FROM alloc_sites
  WHERE run_id IN (SELECT run_id FROM selected_runs)
), heap_contexts AS MATERIALIZED (
  SELECT
    id,
    min(stack_id) AS stack_id,
    clamped_sum(total_size) AS amount,
    {{ is_cold() }} AS is_cold
  FROM sites
  GROUP BY id
), places AS MATERIALIZED (
  -- A name of 6 characters for each place that an export writes, so that a stack is a short text.
  -- It is found by one key: of three, SQLite would index only two.
  SELECT guid || line_offset || ':' || column_number AS frame, printf('%06x', dense_rank() OVER (ORDER BY guid, line_offset & 65535, column_number)) AS place
  FROM (
    SELECT DISTINCT guid, line_offset, column_number FROM callsite_frames
    WHERE guid IN (SELECT guid FROM functions WHERE library IS NULL) AND guid NOT IN (SELECT guid FROM unresolved_addresses)
  ) own
), paths AS MATERIALIZED (
  -- Reading the stacks is the slow part, and of no use unless something is cold.
  SELECT id, amount, is_cold, (
    SELECT string_agg(place, '' ORDER BY depth)
    FROM stack_frames f JOIN places ON frame = f.guid || f.line_offset || ':' || f.column_number
    WHERE f.stack_id = c.stack_id
  ) AS path
  FROM heap_contexts c
  WHERE EXISTS (SELECT 1 FROM heap_contexts WHERE is_cold = 1)
), neighbours AS (
  -- Among the contexts of the same call, the nearest of the other class on either side.
  SELECT
    id, amount, path, substr(path, 1, 6) AS call,
    CASE is_cold WHEN 1 THEN max(CASE is_cold WHEN 0 THEN path END) OVER earlier ELSE max(CASE is_cold WHEN 1 THEN path END) OVER earlier END AS before,
    CASE is_cold WHEN 1 THEN min(CASE is_cold WHEN 0 THEN path END) OVER later ELSE min(CASE is_cold WHEN 1 THEN path END) OVER later END AS after
  FROM paths
  WHERE path IS NOT NULL
  WINDOW earlier AS (PARTITION BY substr(path, 1, 6) ORDER BY path), later AS (PARTITION BY substr(path, 1, 6) ORDER BY path DESC)
), branches AS (
  -- A context's branch is its path, up to the first place that no context of the other class shares.
  SELECT id, amount, call, substr(path, 1, 6 + 6 * quotient(CASE WHEN shared_before > shared_after THEN shared_before ELSE shared_after END, 6)) AS branch
  FROM (
    SELECT *, shared_length(path, coalesce(before, '')) AS shared_before, shared_length(path, coalesce(after, '')) AS shared_after
    FROM neighbours
    WHERE coalesce(before, after) IS NOT NULL
  ) mixed
), needed AS MATERIALIZED (
  -- The largest context of each branch. Those of one call are taken together.
  SELECT id, call
  FROM (SELECT id, call, row_number() OVER (PARTITION BY branch ORDER BY amount DESC, id) AS rank FROM branches) ranked
  WHERE rank = 1
), heap_steps AS (
  SELECT id, amount, coalesce(call, id) AS step FROM heap_contexts LEFT JOIN needed USING (id)
), usual AS MATERIALIZED (
  SELECT CASE count(DISTINCT measure) WHEN 1 THEN min(measure) ELSE 'samples' END AS measure
  FROM measured_runs WHERE is_default = 1 AND run_id IN (SELECT run_id FROM selected_runs)
), records AS MATERIALIZED (
  SELECT run_id, stack_id AS id, amount FROM measured_stacks
  WHERE measure = (SELECT measure FROM usual) AND run_id IN (SELECT run_id FROM sample_runs WHERE run_id IN (SELECT run_id FROM selected_runs))
), sample_sums AS MATERIALIZED (
  SELECT id, min(run_id) AS run_id, clamped_sum(amount) AS amount FROM records GROUP BY id
), nesting AS MATERIALIZED (
  -- The text of an inlinee's caller is its own, less ` @ NAME` and the `:LINE` before that.
  SELECT s.id, s.amount, c.context, CASE WHEN c.is_inlinee = 1 THEN
    rtrim(substr(c.context, 1, length(c.context) - length(coalesce(f.linkage_name, f.function)) - 3), '0123456789.')
  END AS caller
  FROM sample_sums s
  JOIN sample_contexts c ON c.run_id = s.run_id AND c.context_id = s.id
  JOIN functions f ON f.guid = c.guid
), callers AS MATERIALIZED (
  SELECT inlinee.id, caller.id AS caller_id FROM nesting inlinee JOIN nesting caller ON caller.context = substr(inlinee.caller, 1, length(inlinee.caller) - 1)
), wanted_by (id, step, size) AS (
  SELECT id, id, amount FROM sample_sums
  UNION ALL
  SELECT caller_id, step, size FROM wanted_by JOIN callers USING (id)
), sample_steps AS (
  -- A record is taken with the largest of its inlinees, if that is larger than the record itself.
  SELECT id, amount, step
  FROM (SELECT id, step, row_number() OVER (PARTITION BY id ORDER BY size DESC, step) AS rank FROM wanted_by) ranked
  JOIN sample_sums USING (id)
  WHERE rank = 1
), steps AS MATERIALIZED (
  SELECT * FROM heap_steps UNION ALL SELECT * FROM sample_steps
), progress AS (
  SELECT
    step,
    sum(sum(CAST(amount AS DOUBLE))) OVER (ORDER BY max(amount) DESC NULLS LAST, step ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered,
    sum(sum(CAST(amount AS DOUBLE))) OVER () AS whole
  FROM steps
  GROUP BY step
), kept AS MATERIALIZED (
  SELECT id FROM steps WHERE step IN (SELECT step FROM progress WHERE coalesce(covered, 0) / nullif(whole, 0) < $share)
)
SELECT run_id, stack_id, NULL AS context_id FROM sites WHERE id IN (SELECT id FROM kept)
UNION ALL
SELECT run_id, NULL, id FROM records WHERE id IN (SELECT id FROM kept);
