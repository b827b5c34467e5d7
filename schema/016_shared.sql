-- What travels between warehouses and Parquet folders besides runs. Times are microseconds since 1970.
-- These tables go by a run's name, and also have rows for runs that are not here.

ALTER TABLE run ADD COLUMN run_name TEXT AS (substr(digest, 1, 32) || '-' || repeat);
-- With the condition, SQLite does not scan this index for all runs, which would shuffle them.
CREATE INDEX run_by_name ON run (run_name) WHERE run_name IS NOT NULL;

-- The latest change of a label. A row of `label` that has none here came with its run.
CREATE TABLE label_change (
  run_name   TEXT NOT NULL,
  key        TEXT NOT NULL,
  value      TEXT,  -- NULL if it was removed
  changed_at INTEGER NOT NULL,
  PRIMARY KEY (run_name, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE wrapper_change (
  scoped_pattern TEXT PRIMARY KEY,  -- SCOPE:PATTERN
  is_on          INTEGER NOT NULL,
  changed_at     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE removal (
  run_name   TEXT PRIMARY KEY,
  is_removed INTEGER NOT NULL,  -- 0 once the run was asked for again
  changed_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The runs that only this warehouse has pruned. This table does not travel.
CREATE TABLE local_removal (
  run_name TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

INSERT OR IGNORE INTO local_removal
SELECT substr(digest, 1, 32) || '-0' FROM pruned_digest
UNION ALL
-- The log has the name of a run that came from a folder, at the end of its path.
SELECT substr(source, instr(source, '/run=') + 5) FROM ingest_input
WHERE source GLOB '*/run=*' AND run_id NOT IN (SELECT run_id FROM run) AND run_id NOT NULL;
DELETE FROM local_removal WHERE run_name IN (SELECT run_name FROM run);
DROP TABLE pruned_digest;
