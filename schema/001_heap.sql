-- Runs, and the tables of heap profiles.
--
-- A `_key` is a small integer that means something in this file only. Hashes and counts are
-- unsigned 64-bit values stored by their bits: a negative one is 2^63 or more.

CREATE TABLE ingest_job (
  job_id   INTEGER PRIMARY KEY,
  started  INTEGER NOT NULL,  -- Unix seconds
  finished INTEGER            -- NULL while it runs, or if it was killed
) STRICT;

CREATE TABLE ingest_input (
  job_id   INTEGER NOT NULL REFERENCES ingest_job,
  position INTEGER NOT NULL,
  source   TEXT NOT NULL,
  outcome  TEXT NOT NULL,
  run_id   INTEGER,
  message  TEXT,
  PRIMARY KEY (job_id, position)
) STRICT, WITHOUT ROWID;

-- AUTOINCREMENT, so that a number in someone's notes never comes to mean another run.
CREATE TABLE run (
  run_id   INTEGER PRIMARY KEY AUTOINCREMENT,
  kind     TEXT NOT NULL,
  format   TEXT NOT NULL,
  source   TEXT NOT NULL,
  digest   TEXT NOT NULL,     -- BLAKE3 of the decompressed file; for a trace, with its binary and options
  time     INTEGER NOT NULL,  -- Unix seconds
  program  TEXT,
  build_id TEXT,
  repeat   INTEGER NOT NULL,  -- from 0, among the runs of one digest
  revision INTEGER NOT NULL   -- goes up when its owners and costs are derived again
) STRICT;
CREATE INDEX run_by_digest ON run (digest);

CREATE TABLE label (
  run_id INTEGER NOT NULL REFERENCES run,
  key    TEXT NOT NULL,
  value  TEXT NOT NULL,
  PRIMARY KEY (run_id, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE build (
  build_key INTEGER PRIMARY KEY,
  build_id  TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE run_module (
  run_id    INTEGER NOT NULL REFERENCES run,
  build_key INTEGER NOT NULL REFERENCES build,
  name      TEXT,
  is_own    INTEGER NOT NULL,
  PRIMARY KEY (run_id, build_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE function (
  function_key   INTEGER PRIMARY KEY,
  guid           INTEGER NOT NULL UNIQUE,
  canonical_guid INTEGER NOT NULL,
  is_wrapper     INTEGER NOT NULL DEFAULT 0,  -- derived from wrapper_pattern
  name           TEXT NOT NULL,               -- demangled, or the GUID in hex
  linkage_name   TEXT,
  language       TEXT,                        -- of the mangling: 'c++' or 'rust'
  library        TEXT,                        -- NULL if unknown, or once it is_own
  is_own         INTEGER NOT NULL             -- seen in a program's own code
) STRICT;

-- An address without debug info is a function of its own, named by its symbol if it has one.
CREATE TABLE unresolved_address (
  function_key INTEGER PRIMARY KEY REFERENCES function,
  build_key    INTEGER REFERENCES build,
  address      INTEGER NOT NULL,
  reason       TEXT NOT NULL
) STRICT;

CREATE TABLE frame (
  frame_key     INTEGER PRIMARY KEY,
  function_key  INTEGER NOT NULL REFERENCES function,
  line_offset   INTEGER NOT NULL,
  column_number INTEGER NOT NULL,
  is_inline     INTEGER NOT NULL,
  UNIQUE (function_key, line_offset, column_number, is_inline)
) STRICT;

CREATE TABLE source_file (
  file_key INTEGER PRIMARY KEY,
  path     TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE source_line (
  frame_key INTEGER NOT NULL REFERENCES frame,
  build_key INTEGER NOT NULL REFERENCES build,
  file_key  INTEGER NOT NULL REFERENCES source_file,
  line      INTEGER NOT NULL,
  PRIMARY KEY (build_key, frame_key)
) STRICT, WITHOUT ROWID;

-- The inline chain that one address expands to. Its id is the stack id of its frames.
CREATE TABLE callsite (
  callsite_key INTEGER PRIMARY KEY,
  callsite_id  TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE callsite_frame (
  callsite_key INTEGER NOT NULL REFERENCES callsite,
  position     INTEGER NOT NULL,  -- 0 is the innermost
  frame_key    INTEGER NOT NULL REFERENCES frame,
  PRIMARY KEY (callsite_key, position)
) STRICT, WITHOUT ROWID;

-- `callsites` is a JSON array of callsite keys, leaf first. Each key is followed by one 0 for
-- every further frame of its chain, so that an element's index is the depth of its first frame.
CREATE TABLE call_stack (
  stack_key INTEGER PRIMARY KEY,
  stack_id  TEXT NOT NULL,
  leaf_key  INTEGER REFERENCES function,
  owner_key INTEGER REFERENCES function,  -- derived from wrapper_pattern
  callsites TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX call_stack_by_id ON call_stack (stack_id);

-- The callsites in a run's stacks, and whether an export of that run writes them.
CREATE TABLE run_callsite (
  run_id       INTEGER NOT NULL REFERENCES run,
  callsite_key INTEGER NOT NULL REFERENCES callsite,
  is_own       INTEGER NOT NULL,
  PRIMARY KEY (run_id, callsite_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE function_call (
  run_id       INTEGER NOT NULL REFERENCES run,
  function_key INTEGER NOT NULL REFERENCES function,
  callsite_key INTEGER NOT NULL REFERENCES callsite,
  is_declared  INTEGER NOT NULL,  -- listed by an import, not just derived from the stacks
  PRIMARY KEY (run_id, function_key, callsite_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE declared_callee (
  run_id       INTEGER NOT NULL REFERENCES run,
  function_key INTEGER NOT NULL REFERENCES function,
  callsite_key INTEGER NOT NULL REFERENCES callsite,
  callee_key   INTEGER NOT NULL REFERENCES function,
  PRIMARY KEY (run_id, function_key, callsite_key, callee_key)
) STRICT, WITHOUT ROWID;

-- An import had this stack in the record of a function that is not in its leaf chain.
CREATE TABLE declared_site (
  run_id       INTEGER NOT NULL REFERENCES run,
  stack_key    INTEGER NOT NULL REFERENCES call_stack,
  function_key INTEGER NOT NULL REFERENCES function,
  PRIMARY KEY (run_id, stack_key, function_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE data_access (
  run_id       INTEGER NOT NULL REFERENCES run,
  position     INTEGER NOT NULL,
  symbol       TEXT,
  literal_hash INTEGER,
  access_count INTEGER,        -- NULL if the row says that the datum is known to be cold
  locations    TEXT NOT NULL,  -- a JSON array of [file, line]
  PRIMARY KEY (run_id, position)
) STRICT, WITHOUT ROWID;

-- Every call in a profiled function, for undrift: the old binary is gone by the time it is needed.
CREATE TABLE call_list (
  build_key    INTEGER NOT NULL REFERENCES build,
  function_key INTEGER NOT NULL REFERENCES function,
  line         INTEGER NOT NULL,  -- of the declaration
  anchors      BLOB NOT NULL,     -- each a line offset, a column and a callee: 2, 4 and 8 bytes, little-endian
  PRIMARY KEY (build_key, function_key)
) STRICT;

CREATE TABLE allocator (
  allocator_key INTEGER PRIMARY KEY,
  name          TEXT NOT NULL UNIQUE
) STRICT;

-- A statistic is NULL where the source has none.
CREATE TABLE alloc_site (
  run_id        INTEGER NOT NULL REFERENCES run,
  stack_key     INTEGER NOT NULL REFERENCES call_stack,
  context_id    INTEGER,
  allocator_key INTEGER REFERENCES allocator,
  alloc_count INTEGER,
  total_access_count INTEGER,
  min_access_count INTEGER,
  max_access_count INTEGER,
  total_size INTEGER,
  min_size INTEGER,
  max_size INTEGER,
  alloc_timestamp INTEGER,
  dealloc_timestamp INTEGER,
  total_lifetime INTEGER,
  min_lifetime INTEGER,
  max_lifetime INTEGER,
  alloc_cpu_id INTEGER,
  dealloc_cpu_id INTEGER,
  num_migrated_cpu INTEGER,
  num_lifetime_overlaps INTEGER,
  num_same_alloc_cpu INTEGER,
  num_same_dealloc_cpu INTEGER,
  data_type_id INTEGER,
  total_access_density INTEGER,
  min_access_density INTEGER,
  max_access_density INTEGER,
  total_lifetime_access_density INTEGER,
  min_lifetime_access_density INTEGER,
  max_lifetime_access_density INTEGER,
  PRIMARY KEY (run_id, stack_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE access_histogram (
  run_id    INTEGER NOT NULL REFERENCES run,
  stack_key INTEGER NOT NULL REFERENCES call_stack,
  counts    TEXT NOT NULL,  -- a JSON array, one count per 8 bytes
  PRIMARY KEY (run_id, stack_key)
) STRICT;

-- This table and the next are sums of alloc_site, made at ingest to keep history queries instant.
CREATE TABLE heap_total (
  run_id   INTEGER PRIMARY KEY REFERENCES run,
  contexts INTEGER NOT NULL,
  bytes    INTEGER,
  allocs   INTEGER,
  accesses INTEGER,
  lifetime INTEGER
) STRICT;

-- Functions of one name share a row, under the one with the lowest GUID.
CREATE TABLE function_cost (
  run_id       INTEGER NOT NULL REFERENCES run,
  function_key INTEGER NOT NULL REFERENCES function,
  self_bytes INTEGER, self_allocs INTEGER, self_accesses INTEGER, self_lifetime INTEGER,
  inclusive_bytes INTEGER, inclusive_allocs INTEGER, inclusive_accesses INTEGER, inclusive_lifetime INTEGER,
  owned_bytes INTEGER, owned_allocs INTEGER, owned_accesses INTEGER, owned_lifetime INTEGER,
  PRIMARY KEY (run_id, function_key)
) STRICT, WITHOUT ROWID;

-- GLOB patterns for the code that `owner` looks past. The scope says what is matched: the name
-- of any 'function', the name of a 'rust' function, or the file name of a 'library'.
CREATE TABLE wrapper_pattern (
  scope      TEXT NOT NULL,
  pattern    TEXT NOT NULL,
  is_builtin INTEGER NOT NULL,
  PRIMARY KEY (scope, pattern)
) STRICT, WITHOUT ROWID;

INSERT INTO wrapper_pattern
SELECT 'function', value, 1 FROM json_each('[
  "std::*", "__gnu_cxx::*", "__gnu_debug::*", "__cxxabiv1::*", "__cxa_*", "operator new*",
  "_ZSt*", "_ZNSt*", "_ZNKSt*", "_ZZNSt*", "_ZN9__gnu_cxx*",
  "__rust_alloc*", "__rust_realloc", "__rdl_*", "__rg_*",
  "__memprof::*", "__sanitizer::*", "memprof_thread_start*",
  "malloc", "calloc", "realloc", "reallocarray", "aligned_alloc", "memalign", "posix_memalign",
  "strdup", "strndup", "xmalloc", "xcalloc", "xrealloc", "xstrdup", "xstrndup"
]')
UNION ALL
-- A method is named `<Type as Trait>::method`. In the older mangling, generic types stay letters.
SELECT 'rust', value, 1 FROM json_each('[
  "alloc::*", "core::*", "hashbrown::*", "__rustc::*",
  "<alloc::*", "<core::*", "<std::*", "<hashbrown::*", "<&*", "<[[]*", "<(*", "<[*]*", "<dyn core::*",
  "<[A-Z] as *", "<str[ >]*", "<char[ >]*", "<bool[ >]*", "<[iu]size[ >]*",
  "<[iu]8[ >]*", "<[iuf][136][246][ >]*", "<[iu]128[ >]*",
  "<* as alloc::*", "<* as core::convert::Into<*", "<* as core::fmt::Write>::write_fmt",
  "<* as core::iter::traits::iterator::Iterator>::collect*"
]')
UNION ALL
SELECT 'library', value, 1 FROM json_each('[
  "ld-linux*", "libc.so*", "libm.so*", "libdl.so*", "libpthread.so*", "libgcc_s.so*",
  "libstdc++.so*", "libc++.so*", "libc++abi.so*", "libclang_rt.*"
]');

-- Typical sizes, so that the planner can answer a filter on stack_id by probing each run's part
-- of a (run_id, stack_key) index. A second index would double the cost of ingest.
ANALYZE sqlite_schema;
INSERT INTO sqlite_stat1 (tbl, idx, stat) VALUES
  ('alloc_site', 'alloc_site', '2000000 100000 1'),
  ('access_histogram', 'sqlite_autoindex_access_histogram_1', '2000000 100000 1'),
  ('call_stack', 'call_stack_by_id', '1000000 1'),
  ('callsite_frame', 'callsite_frame', '10000 2 1');
ANALYZE sqlite_schema;
