-- What a run keeps of perf's samples beyond its records.

-- A JSON array with the GUIDs of the functions whose own code was sampled, for the pre-inliner.
ALTER TABLE sample_run ADD COLUMN hosts TEXT NOT NULL DEFAULT '[]';

-- 1 for samples without branch records.
ALTER TABLE run ADD COLUMN is_coarse INTEGER NOT NULL DEFAULT 0;

-- The records of a coarse run are its call stacks. The compiler needs execution counts, which only
-- the binary's code can tell from those, so ingest keeps them here, as an extensible binary profile.
CREATE TABLE sample_estimate (
  run_id  INTEGER PRIMARY KEY REFERENCES run,
  profile BLOB NOT NULL
) STRICT;
