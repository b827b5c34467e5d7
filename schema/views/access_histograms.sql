-- Which bytes of an object were touched. Recorded with `-mllvm -memprof-histogram`, and stored with `--histograms`.
--
-- One row per (run, stack, 8 bytes of the object).
--
-- @column run_id       INTEGER The run.
-- @column stack_id     TEXT    Content id of the call stack, 16 hex digits; the same in every run and warehouse.
-- @column byte_offset  INTEGER Bytes from the start of the object, a multiple of 8.
-- @column access_count INTEGER Accesses to those 8 bytes; the runtime counts at most 255 per allocation.
CREATE VIEW access_histograms AS
SELECT
  h.run_id,
  s.stack_id,
  element.key * 8 AS byte_offset,
  -- SQLite reads a JSON number of 2^63 or more as a float, and the cast clamps it.
  CAST(element.value AS INTEGER) AS access_count
FROM access_histogram h
JOIN call_stack s USING (stack_key)
JOIN json_each(h.counts) element;
