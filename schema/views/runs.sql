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
CREATE VIEW runs AS
SELECT
  run_id,
  kind,
  source,
  strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch') AS time,
  program,
  build_id,
  format,
  digest
FROM run;
