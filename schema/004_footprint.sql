-- What profilers other than MemProf record.

ALTER TABLE alloc_site ADD COLUMN peak_bytes INTEGER;
ALTER TABLE alloc_site ADD COLUMN live_bytes INTEGER;
ALTER TABLE alloc_site ADD COLUMN live_count INTEGER;
ALTER TABLE alloc_site ADD COLUMN temporary_count INTEGER;

ALTER TABLE heap_total ADD COLUMN peak INTEGER;
ALTER TABLE heap_total ADD COLUMN live INTEGER;
ALTER TABLE heap_total ADD COLUMN temporary INTEGER;

ALTER TABLE function_cost ADD COLUMN self_peak INTEGER;
ALTER TABLE function_cost ADD COLUMN self_live INTEGER;
ALTER TABLE function_cost ADD COLUMN self_temporary INTEGER;
ALTER TABLE function_cost ADD COLUMN inclusive_peak INTEGER;
ALTER TABLE function_cost ADD COLUMN inclusive_live INTEGER;
ALTER TABLE function_cost ADD COLUMN inclusive_temporary INTEGER;
ALTER TABLE function_cost ADD COLUMN owned_peak INTEGER;
ALTER TABLE function_cost ADD COLUMN owned_live INTEGER;
ALTER TABLE function_cost ADD COLUMN owned_temporary INTEGER;

-- `profiler` is NULL where it follows from the format. The dumps of one process share `process`.
ALTER TABLE run ADD COLUMN profiler TEXT;
ALTER TABLE run ADD COLUMN sample_period INTEGER;
ALTER TABLE run ADD COLUMN process TEXT;
ALTER TABLE run ADD COLUMN dump_order INTEGER;
CREATE INDEX run_by_process ON run (process, dump_order);

-- The heap over time. Every moment of a run has the same owners in the same places. They are
-- those of the run's ingest, since its stacks' own histories are not kept.
CREATE TABLE heap_holding (
  run_id       INTEGER NOT NULL REFERENCES run,
  moment       INTEGER NOT NULL,
  place        INTEGER NOT NULL,
  time_ms      INTEGER NOT NULL,
  function_key INTEGER REFERENCES function,  -- NULL in place 0, which stands for all other owners
  bytes        INTEGER NOT NULL,
  PRIMARY KEY (run_id, moment, place)
) STRICT, WITHOUT ROWID;
