{% from "parts/numbers.sql" import clamped %}
-- The records of sample profiles.
--
-- One row per record, at any depth. A total includes those of the record's inlinees, so add up
-- `self_samples` instead.
--
-- @column run_id            INTEGER The run.
-- @column context_id        TEXT    Content id of the context, 16 hex digits; the same in every run and warehouse.
-- @column context           TEXT    The context as LLVM spells it, outermost first: `main:3 @ _Z3foov`. An unknown name is its GUID.
-- @column function          TEXT    Demangled name, or the GUID if no name is known.
-- @column owner             TEXT    First function from the leaf that is no wrapper or standard-library code; the leaf if all are.
-- @column guid              TEXT    LLVM's hash of the function's name, 16 hex digits.
-- @column depth             INTEGER Number of callers in the context.
-- @column is_inlinee        INTEGER 1 if the record is nested in its caller's.
-- @column total_samples     INTEGER Samples in the record; not the sum of its lines.
-- @column self_samples      INTEGER Those that are in no inlinee; 0 in a copy of samples that a base record has.
-- @column head_samples      INTEGER Samples of the entry; NULL for an inlinee.
-- @column attributes        INTEGER Bits: 1 was inlined, 2 should be inlined, 4 duplicated into the base record.
-- @column was_inlined       INTEGER 1 if the profiled binary had the function inlined here.
-- @column should_be_inlined INTEGER 1 if the next build is asked to inline it here.
-- @column checksum          INTEGER Hash of the control-flow graph, negative from 2^63; NULL if none.
-- @column path_id TEXT Hash of its functions without their lines, 16 hex digits; the same in every build.
-- @column short_owner TEXT The owner without parameters and template arguments, as `top` prints it.
CREATE VIEW sample_contexts AS
SELECT
  r.run_id,
  c.context_id,
  c.context,
  c.function,
  c.owner,
  c.guid,
  c.depth,
  r.head IS NULL AS is_inlinee,
  CASE WHEN s.has_samples THEN {{ clamped("r.total") }} END AS total_samples,
  CASE WHEN s.has_samples THEN {{ clamped("r.self_samples") }} END AS self_samples,
  CASE WHEN s.has_samples THEN {{ clamped("r.head") }} END AS head_samples,
  r.attributes,
  r.attributes & 1 AS was_inlined,
  r.attributes >> 1 & 1 AS should_be_inlined,
  nullif(r.checksum, 0) AS checksum,
  c.path_id,
  c.short_owner
FROM sample_record r
JOIN sample_run s USING (run_id)
JOIN _sample_contexts c USING (context_key);
