-- Every ingested profile.
--
-- One row per run.
--
-- @column run_id   INTEGER Number of the run, from 1 in the order of ingest.
-- @column kind     TEXT    `heap` or `sample`.
-- @column source   TEXT    Path of the file as it was given; `-` for standard input.
-- @column time     TEXT    The `--time` given, or the moment of ingest, in UTC: `2026-01-31T12:00:00Z`.
-- @column program  TEXT    File name of the main binary; NULL for an import, or if only a build id found it.
-- @column build_id TEXT    GNU build id of the main binary in hex, or a hash of a file without one; NULL for an import.
-- @column format   TEXT    Format and version of the file.
-- @column digest   TEXT    BLAKE3 of the file's decompressed content, in hex. A trace's covers its binary and options too.
-- @column profiler TEXT    `memprof`, `heaptrack`, `dhat`, `jemalloc`, `gperftools`, `pprof` or `perf`; NULL for an imported sample profile.
-- @column sample_period INTEGER Mean bytes between samples, if a heap run's amounts are estimates; else NULL.
-- @column process  TEXT    The same in every dump of one process, 16 hex digits; NULL if the run is no such dump.
-- @column dump_order INTEGER Larger in a later dump of the process. Of equal ones, the higher `run_id` is later.
-- @column is_superseded INTEGER 1 if the process has a later dump, which holds this one's work too. Leave such runs out of a sum.
-- @column is_coarse INTEGER 1 for CPU samples without branch records. They count time, so they do not add up with other sample runs.
CREATE VIEW runs AS
SELECT
  run_id,
  kind,
  source,
  strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch') AS time,
  program,
  build_id,
  format,
  digest,
  coalesce(profiler, CASE WHEN kind = 'heap' THEN 'memprof' WHEN format = 'perf script' THEN 'perf' END) AS profiler,
  sample_period,
  process,
  dump_order,
  process IS NOT NULL AND EXISTS (
    SELECT 1 FROM run later WHERE later.process = r.process AND (later.dump_order, later.run_id) > (r.dump_order, r.run_id)
  ) AS is_superseded,
  is_coarse
FROM run r;
