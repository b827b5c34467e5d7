-- The tables of sample profiles. They share `run` and `function` with heap profiles.

CREATE TABLE sample_run (
  run_id               INTEGER PRIMARY KEY REFERENCES run,
  is_context_sensitive INTEGER NOT NULL,
  is_probe_based       INTEGER NOT NULL,
  is_preinlined        INTEGER NOT NULL,
  is_flow_sensitive    INTEGER NOT NULL,
  is_partial           INTEGER NOT NULL,
  has_names            INTEGER NOT NULL,  -- 0 if the file had only their MD5
  contexts             INTEGER NOT NULL,  -- these two are sums of sample_record
  samples              INTEGER NOT NULL,
  symbols              TEXT NOT NULL      -- a JSON array
) STRICT;

-- A place at which one function calls the next of a context.
CREATE TABLE sample_frame (
  frame_key     INTEGER PRIMARY KEY,
  function_key  INTEGER NOT NULL REFERENCES function,
  line_offset   INTEGER NOT NULL,
  discriminator INTEGER NOT NULL,
  UNIQUE (function_key, line_offset, discriminator)
) STRICT;

-- A calling context, or the path to an inlinee: a run has one or the other.
CREATE TABLE sample_context (
  context_key  INTEGER PRIMARY KEY,
  context_id   TEXT NOT NULL,
  function_key INTEGER NOT NULL REFERENCES function,
  callers      TEXT NOT NULL  -- a JSON array of frame keys, outermost first
) STRICT;

CREATE UNIQUE INDEX sample_context_by_id ON sample_context (context_id);

CREATE TABLE sample_record (
  run_id       INTEGER NOT NULL REFERENCES run,
  context_key  INTEGER NOT NULL REFERENCES sample_context,
  total        INTEGER NOT NULL,
  head         INTEGER,           -- NULL for an inlinee
  checksum     INTEGER NOT NULL,  -- 0 for none
  attributes   INTEGER NOT NULL,
  self_samples INTEGER NOT NULL,  -- derived: the total, less that of the inlinees
  PRIMARY KEY (run_id, context_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE sample_line (
  run_id        INTEGER NOT NULL REFERENCES run,
  context_key   INTEGER NOT NULL REFERENCES sample_context,
  line_offset   INTEGER NOT NULL,
  discriminator INTEGER NOT NULL,
  samples       INTEGER NOT NULL,
  PRIMARY KEY (run_id, context_key, line_offset, discriminator)
) STRICT, WITHOUT ROWID;

-- The functions that a line called, and the vtables that it loaded.
CREATE TABLE sample_target (
  run_id        INTEGER NOT NULL REFERENCES run,
  context_key   INTEGER NOT NULL REFERENCES sample_context,
  is_vtable     INTEGER NOT NULL,
  line_offset   INTEGER NOT NULL,
  discriminator INTEGER NOT NULL,
  function_key  INTEGER NOT NULL REFERENCES function,
  samples       INTEGER NOT NULL,
  PRIMARY KEY (run_id, context_key, is_vtable, line_offset, discriminator, function_key)
) STRICT, WITHOUT ROWID;

-- Sums of sample_record. Functions of one name share a row, under the one with the lowest GUID.
CREATE TABLE sample_cost (
  run_id            INTEGER NOT NULL REFERENCES run,
  function_key      INTEGER NOT NULL REFERENCES function,
  self_samples      INTEGER NOT NULL,
  inclusive_samples INTEGER NOT NULL,
  owned_samples     INTEGER NOT NULL,
  PRIMARY KEY (run_id, function_key)
) STRICT, WITHOUT ROWID;

INSERT INTO sqlite_stat1 (tbl, idx, stat) VALUES
  ('sample_record', 'sample_record', '2000000 100000 1'),
  ('sample_line', 'sample_line', '10000000 500000 5 1 1'),
  ('sample_target', 'sample_target', '4000000 200000 2 2 1 1 1'),
  ('sample_context', 'sample_context_by_id', '1000000 1');
ANALYZE sqlite_schema;
