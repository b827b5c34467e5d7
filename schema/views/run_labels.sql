-- The labels given with `--label`.
--
-- One row per (run, key).
--
-- @column run_id INTEGER The run.
-- @column key    TEXT    The text before the `=`.
-- @column value  TEXT    The text after it.
CREATE VIEW run_labels AS
SELECT run_id, key, value FROM label;
