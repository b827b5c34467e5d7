-- The functions that a profiled binary had, sampled or not.
--
-- One row per (run, symbol), for profiles that carry such a list.
--
-- @column run_id INTEGER The run.
-- @column symbol TEXT    The linkage name.
CREATE VIEW sample_symbols AS
SELECT
  s.run_id,
  element.value AS symbol
FROM sample_run s
JOIN json_each(s.symbols) element;
