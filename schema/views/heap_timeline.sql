{% from "parts/numbers.sql" import clamped %}
-- The size of the heap over time, by its largest owners. The recorder and heaptrack record this.
--
-- One row per (run, moment, owner), for the ten owners that ever held the most, the ten that hold
-- the most at the peak, and `[other]`. So the rows of a moment add up to the heap's size, and the
-- largest moment is the peak. Owners follow the wrapper patterns. A run that was stored with
-- schema 7 or earlier keeps the ten owners of its ingest, until its file is ingested `--again`.
--
-- @column run_id  INTEGER The run.
-- @column moment  INTEGER Number of the moment, from 0 in order of time.
-- @column time_ms INTEGER Milliseconds since the process started; several moments may have the same.
-- @column owner   TEXT    First function from the leaf that is no wrapper, or `[other]` for all the rest.
-- @column bytes   INTEGER Bytes held at that moment.
CREATE VIEW heap_timeline AS
SELECT
  h.run_id,
  h.moment,
  {{ clamped("h.time_ms") }} AS time_ms,
  coalesce((SELECT name FROM function WHERE function_key = h.function_key), '[other]') AS owner,
  {{ clamped("h.bytes") }} AS bytes
FROM heap_holding h;
