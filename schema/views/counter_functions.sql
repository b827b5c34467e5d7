{% from "parts/counters.sql" import entry, functions_of_runs %}
-- The instrumented functions of each counter run, whether they ran or not.
--
-- One row per (run, function, hash).
--
-- @column run_id      INTEGER The run.
-- @column function    TEXT    Demangled name, as in heap and sample runs.
-- @column guid        TEXT    MD5 of the compiler's name for it, 16 hex digits. A static function's covers its file.
-- @column hash        TEXT    Hash of its control flow, 16 hex digits. The compiler uses the counts only while it stays the same.
-- @column counters    INTEGER How many counters it has.
-- @column total_count INTEGER Their sum; 0 if it never ran.
-- @column max_count   INTEGER The largest of them.
-- @column short_name  TEXT    The name without parameters and template arguments, as `top` prints it. Overloads share it.
CREATE VIEW counter_functions AS
SELECT
  r.run_id,
  fn.name AS function,
  printf('%016x', f.guid) AS guid,
  printf('%016x', f.hash) AS hash,
  f.counters,
  coalesce({{ entry(0) }}, 0) AS total_count,
  coalesce({{ entry(1) }}, 0) AS max_count,
  fn.short_name
FROM {{ functions_of_runs() }};
