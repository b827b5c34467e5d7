-- The tables of counter profiles.

-- What is the same in every run of an instrumented build.
CREATE TABLE counter_layout (
  layout_key INTEGER PRIMARY KEY,
  digest     BLOB NOT NULL UNIQUE,
  style      INTEGER NOT NULL,  -- the flags of LLVM's version word
  binary_ids TEXT NOT NULL      -- a JSON array, each in hex
) STRICT;

CREATE TABLE counter_function (
  layout_key   INTEGER NOT NULL REFERENCES counter_layout,
  block        INTEGER NOT NULL,  -- its index in the layout is 64 * block + slot
  slot         INTEGER NOT NULL,
  function_key INTEGER NOT NULL REFERENCES function,
  guid         INTEGER NOT NULL,  -- of `name`, so a static function has another one in `function`
  hash         INTEGER NOT NULL,
  counters     INTEGER NOT NULL,
  bitmap_bytes INTEGER NOT NULL,
  call_sites   INTEGER NOT NULL,
  size_sites   INTEGER NOT NULL,
  vtable_sites INTEGER NOT NULL,
  name         BLOB NOT NULL,     -- the compiler's, which for a static function begins with its file
  PRIMARY KEY (layout_key, block, slot)
) STRICT, WITHOUT ROWID;

CREATE INDEX counter_function_by_key ON counter_function (function_key);
CREATE INDEX counter_function_by_guid ON counter_function (guid, layout_key);

CREATE TABLE counter_vtable (
  layout_key INTEGER NOT NULL REFERENCES counter_layout,
  guid       INTEGER NOT NULL,
  name       BLOB NOT NULL,
  demangled  TEXT NOT NULL,
  PRIMARY KEY (layout_key, guid, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE counter_run (
  run_id      INTEGER PRIMARY KEY REFERENCES run,
  layout_key  INTEGER NOT NULL REFERENCES counter_layout,
  counts      INTEGER NOT NULL,  -- the sum of all counters, at most 2^63-1
  traces_seen INTEGER NOT NULL,
  traces      TEXT NOT NULL      -- a JSON array of [weight, length, [GUID, ...]]
) STRICT;

CREATE INDEX counter_run_by_layout ON counter_run (layout_key);

-- What 64 functions counted in a run, as JSON. A function that never ran has no entry, and a block
-- without entries has no row.
CREATE TABLE counter_block (
  run_id    INTEGER NOT NULL REFERENCES counter_run,
  block     INTEGER NOT NULL,
  -- {"SLOT": [total, largest, "COUNTS"]}. A comma follows each count, but `z` is a zero and `Z` is
  -- eight. Zeros at the end are left out. The total and the largest are at most 2^63-1.
  functions TEXT NOT NULL,
  bitmaps   TEXT NOT NULL,  -- {"SLOT": "HEX"}
  targets   TEXT NOT NULL,  -- [[slot, kind, site, value, count]]
  UNIQUE (run_id, block)
) STRICT;

INSERT INTO sqlite_stat1 (tbl, idx, stat) VALUES
  ('counter_function', 'counter_function', '50000 5000 64 1'),
  ('counter_function', 'counter_function_by_key', '50000 4'),
  ('counter_function', 'counter_function_by_guid', '50000 4 1'),
  ('counter_run', 'counter_run_by_layout', '1000 100'),
  ('counter_block', 'sqlite_autoindex_counter_block_1', '60000 60 1');
ANALYZE sqlite_schema;
