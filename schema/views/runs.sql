-- Every ingested profile.
--
-- One row per run. Under the recorder, each program that a process runs is one.
--
-- @column run_id   INTEGER Number of the run, from 1 in the order of ingest.
-- @column kind     TEXT    `heap`, `sample` or `counter`.
-- @column source   TEXT    Path of the file as it was given; `-` for standard input.
-- @column time     TEXT    The `--time` given, or else the profile's own, or else the moment of ingest, in UTC: `2026-01-31T12:00:00Z`.
-- @column program  TEXT    The name by which it was started, or else `executable`, without Cargo's hash.
-- @column build_id TEXT    GNU build id of the main binary in hex, or a hash of a file without one; NULL for an import.
-- @column format   TEXT    Format and version of the file.
-- @column digest   TEXT    BLAKE3 of the file's decompressed content, in hex. A trace's covers its binary and options too.
-- @column profiler TEXT    `builtin`, `memprof`, `heaptrack`, `dhat`, `jemalloc`, `gperftools`, `tcmalloc`, `go`, `pprof` or `perf`; NULL for an imported sample profile, and for counters.
-- @column sample_period INTEGER Mean bytes between samples, if a heap run's amounts are estimates; else NULL.
-- @column process  TEXT    The same in every dump of one process, 16 hex digits; NULL if the run is no such dump.
-- @column dump_order INTEGER Larger in a later dump of the process. Of equal ones, the higher `run_id` is later.
-- @column is_superseded INTEGER 1 if the process has a later dump, which holds this one's work too. Leave such runs out of a sum.
-- @column is_coarse INTEGER 1 for CPU samples without branch records. They count time, so they do not add up with other sample runs.
-- @column recording_id INTEGER The lowest `run_id` of its recording: one call of `record`, an ingested file, or the dumps of one process.
-- @column command  TEXT    The command line of the process. NULL where unknown, as are those that follow.
-- @column pid      INTEGER Its process id.
-- @column parent_pid INTEGER That of its parent.
-- @column exit_status INTEGER As a shell gives it: 128 plus the signal's number, if one ended the process.
-- @column duration_ms INTEGER How long the process ran, by the clock on the wall.
-- @column max_rss  INTEGER The most resident bytes of the process, less the recorder's tables. Other profilers count themselves, and a larger child that it waited for. NULL if it cannot be told from the size of `record`.
-- @column event    TEXT    What was sampled, such as `cpu-clock`, `goroutine` or `mutex`.
-- @column unwinder TEXT    How callers were found: `fp` by frame pointers, `dwarf` by unwind tables, `lbr`, or `none`.
-- @column suppressions TEXT The user's `leak:PATTERN` lines, sorted, after `no-defaults` if the profiler's own were turned off; empty if there were none.
-- @column is_cut_short INTEGER 1 if the profile ends before its process did, so that amounts are missing.
-- @column executable TEXT  File name of the main binary; NULL for an import, or if only a build id found it.
-- @column has_own_time INTEGER 1 if `time` is known to be the profile's or the user's, and not the moment of ingest.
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
  is_coarse,
  coalesce((SELECT min(run_id) FROM run same WHERE same.recording = r.recording), run_id) AS recording_id,
  command,
  pid,
  parent_pid,
  exit_status,
  duration_ms,
  max_rss,
  event,
  unwinder,
  suppressions,
  is_cut_short,
  executable,
  has_own_time
FROM run r;
