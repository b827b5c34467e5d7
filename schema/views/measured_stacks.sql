{% from "parts/measures.sql" import measure_values %}
-- `alloc_sites` and `sample_contexts` in one shape.
--
-- One row per (run, stack or context, measure). Always filter on `measure`.
--
-- @column run_id    INTEGER The run.
-- @column stack_id  TEXT    The `stack_id` of a heap run, or the `context_id` of a sample run.
-- @column function  TEXT    The leaf function; NULL for a stack without frames.
-- @column owner     TEXT    First function from the leaf that is no wrapper; the leaf if all are.
-- @column measure   TEXT    {{ measure_values() }}.
-- @column amount    INTEGER Its share of the run's total.
-- @column path_id TEXT Hash of its functions without their lines, 16 hex digits; the same in every build.
-- @column short_owner TEXT The owner without parameters and template arguments, as `top` prints it.
CREATE VIEW measured_stacks AS
{% for measure in heap_measures %}
SELECT run_id, stack_id, function, owner, '{{ measure.name }}' AS measure, {{ measure.column }} AS amount, path_id, short_owner FROM alloc_sites
UNION ALL
{% endfor %}
SELECT run_id, context_id, function, owner, 'samples', self_samples, path_id, short_owner FROM sample_contexts
UNION ALL
SELECT run_id, stack_id, function, owner, measure, amount, path_id, short_owner FROM _measure_stacks;
