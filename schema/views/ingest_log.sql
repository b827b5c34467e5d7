-- What each `ingest` did with its inputs.
--
-- One row per (invocation, input).
--
-- @column job_id   INTEGER Number of the invocation.
-- @column started  TEXT    When it began, in UTC.
-- @column finished TEXT    When it ended, in UTC; NULL if it is running or was killed.
-- @column source   TEXT    Path of the input.
-- @column outcome  TEXT    `stored`, `known` (skipped as a repeat), `removed` (skipped as a removed run), `ignored` (no profile, in a folder) or `failed`.
-- @column run_id   INTEGER The run that it became, or already was.
-- @column message  TEXT    Why it failed.
CREATE VIEW ingest_log AS
SELECT
  j.job_id,
  strftime('%Y-%m-%dT%H:%M:%SZ', j.started, 'unixepoch') AS started,
  strftime('%Y-%m-%dT%H:%M:%SZ', j.finished, 'unixepoch') AS finished,
  i.source,
  i.outcome,
  i.run_id,
  i.message
FROM ingest_job j
JOIN ingest_input i USING (job_id);
