-- The values that instrumented code saw: targets of indirect calls, sizes of copies, and vtables.
--
-- One row per (run, function, hash, kind, site, value).
--
-- @column run_id   INTEGER The run.
-- @column guid     TEXT    The function that saw the value, as in `counter_functions`.
-- @column hash     TEXT    Hash of its control flow.
-- @column kind     TEXT    `indirect_call`, `size` or `vtable`.
-- @column site     INTEGER Place among the function's sites of this kind, from 0.
-- @column value    INTEGER The size, or the bits of the target's GUID. A site's targets that are not instrumented are numbered from 0.
-- @column function TEXT    Demangled name of the function or vtable; NULL for a size, or if it is not known.
-- @column count    INTEGER How often the site saw it.
CREATE VIEW counter_targets AS
SELECT
  r.run_id,
  printf('%016x', f.guid) AS guid,
  printf('%016x', f.hash) AS hash,
  CASE target.value ->> 1 WHEN 0 THEN 'indirect_call' WHEN 1 THEN 'size' ELSE 'vtable' END AS kind,
  target.value ->> 2 AS site,
  target.value ->> 3 AS value,
  CASE target.value ->> 1
    WHEN 0 THEN (
      SELECT fn.name FROM counter_function callee JOIN function fn USING (function_key)
      WHERE (callee.guid, callee.layout_key) = (target.value ->> 3, r.layout_key)
    )
    WHEN 2 THEN (SELECT demangled FROM counter_vtable v WHERE (v.layout_key, v.guid) = (r.layout_key, target.value ->> 3))
  END AS function,
  CAST(target.value ->> 4 AS INTEGER) AS count
FROM counter_run r
JOIN counter_block b USING (run_id)
JOIN json_each(b.targets) target
JOIN counter_function f ON (f.layout_key, f.block, f.slot) = (r.layout_key, b.block, target.value ->> 0);
