-- What a run is: its recording, its process, and how it was recorded. NULL where unknown.

-- The runs of one call of `record`, or the dumps of one process, share this in every warehouse.
-- NULL for a run that is a recording by itself.
ALTER TABLE run ADD COLUMN recording TEXT;
CREATE INDEX run_by_recording ON run (recording) WHERE recording IS NOT NULL;

-- `process` as the file alone told it, before the dump was held against the others that have it.
ALTER TABLE run ADD COLUMN dump_family TEXT;
CREATE INDEX run_by_dump_family ON run (dump_family) WHERE dump_family IS NOT NULL;

ALTER TABLE run ADD COLUMN has_own_time INTEGER NOT NULL DEFAULT 0;
ALTER TABLE run ADD COLUMN executable TEXT;
ALTER TABLE run ADD COLUMN command TEXT;
ALTER TABLE run ADD COLUMN pid INTEGER;
ALTER TABLE run ADD COLUMN parent_pid INTEGER;
ALTER TABLE run ADD COLUMN exit_status INTEGER;
ALTER TABLE run ADD COLUMN duration_ms INTEGER;
ALTER TABLE run ADD COLUMN max_rss INTEGER;
ALTER TABLE run ADD COLUMN event TEXT;
ALTER TABLE run ADD COLUMN unwinder TEXT;
ALTER TABLE run ADD COLUMN suppressions TEXT;
ALTER TABLE run ADD COLUMN is_cut_short INTEGER;

-- An archive may still hold a pruned run, so the same content must not get its identity again.
CREATE TABLE pruned_digest (
  digest TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;
