-- 0 for a profile that does not count its samples. Its counts in the other tables are then 0.
ALTER TABLE sample_run ADD COLUMN has_samples INTEGER NOT NULL DEFAULT 1;

-- The measures of a profile of whole call stacks. A run from one of LLVM's formats has no rows.
CREATE TABLE sample_measure (
  run_id INTEGER NOT NULL REFERENCES run,
  position INTEGER NOT NULL, -- 0 is the default
  name TEXT NOT NULL,
  unit TEXT NOT NULL,
  total INTEGER NOT NULL,
  PRIMARY KEY (run_id, position)
) STRICT, WITHOUT ROWID;

-- Runs do not share these, so that a prune need not look for other users of them.
CREATE TABLE tag_set (
  tag_set_key INTEGER PRIMARY KEY,
  run_id INTEGER NOT NULL REFERENCES run,
  tags TEXT NOT NULL -- a JSON object, in the order of its keys
) STRICT;

CREATE INDEX tag_set_by_run ON tag_set (run_id);

CREATE TABLE sample_amount (
  run_id INTEGER NOT NULL REFERENCES run,
  context_key INTEGER NOT NULL REFERENCES sample_context,
  line_offset INTEGER NOT NULL,
  tag_set_key INTEGER NOT NULL REFERENCES tag_set,
  amounts TEXT NOT NULL, -- a JSON array, by the position of the measure
  PRIMARY KEY (run_id, context_key, line_offset, tag_set_key)
) STRICT, WITHOUT ROWID;

-- As `sample_cost`, for the measures other than `samples`. A function that costs nothing has no row.
CREATE TABLE measure_cost (
  run_id INTEGER NOT NULL REFERENCES run,
  position INTEGER NOT NULL,
  function_key INTEGER NOT NULL REFERENCES function,
  self INTEGER NOT NULL,
  inclusive INTEGER NOT NULL,
  owned INTEGER NOT NULL,
  PRIMARY KEY (run_id, position, function_key)
) STRICT, WITHOUT ROWID;

INSERT INTO sqlite_stat1 (tbl, idx, stat) VALUES
  ('sample_measure', 'sample_measure', '2000 2 1'),
  ('tag_set', 'tag_set_by_run', '20000 20'),
  ('sample_amount', 'sample_amount', '4000000 200000 2 1 1'),
  ('measure_cost', 'measure_cost', '2000000 2000 1000 1');
