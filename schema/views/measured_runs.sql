-- The totals of heap and sample runs in one shape, so that one query serves every measure.
--
-- One row per (run, measure of its kind).
--
-- @column run_id    INTEGER The run.
-- @column measure   TEXT    `bytes`, `allocs`, `accesses`, `lifetime` (in ms) or `samples`.
-- @column amount    INTEGER The total; NULL if the source lacks the measure.
CREATE VIEW measured_runs AS
SELECT run_id, 'bytes' AS measure, bytes AS amount FROM heap_totals
UNION ALL SELECT run_id, 'allocs' AS measure, allocs AS amount FROM heap_totals
UNION ALL SELECT run_id, 'accesses' AS measure, accesses AS amount FROM heap_totals
UNION ALL SELECT run_id, 'lifetime' AS measure, lifetime AS amount FROM heap_totals
UNION ALL SELECT run_id, 'samples', samples FROM sample_runs;
