-- The executable and the shared libraries of each profiled process.
--
-- One row per (run, build id).
--
-- @column run_id   INTEGER The run.
-- @column build_id TEXT    GNU build id, in hex.
-- @column module   TEXT    File name; NULL if the file was not found.
-- @column is_own   INTEGER 1 for the main program and whatever `--binary` named. Only their frames are exported.
CREATE VIEW run_modules AS
SELECT m.run_id, b.build_id, m.name AS module, m.is_own
FROM run_module m
JOIN build b USING (build_key);
