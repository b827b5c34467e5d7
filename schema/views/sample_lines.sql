{% from "parts/numbers.sql" import clamped %}
-- The samples of each line.
--
-- One row per (record, line). A count of 0 says that the line did not run.
--
-- @column run_id        INTEGER The run.
-- @column context_id    TEXT    Content id of the context, 16 hex digits; the same in every run and warehouse.
-- @column context       TEXT    The context as LLVM spells it, outermost first: `main:3 @ _Z3foov`. An unknown name is its GUID.
-- @column function      TEXT    Demangled name, or the GUID if no name is known.
-- @column line_offset   INTEGER Lines below the function's first line, modulo 2^16; or the index of a probe.
-- @column discriminator INTEGER Tells apart the blocks of one line; 0 if none.
-- @column samples       INTEGER Samples of the line.
CREATE VIEW sample_lines AS
SELECT
  l.run_id,
  c.context_id,
  c.context,
  c.function,
  l.line_offset,
  l.discriminator,
  {{ clamped("l.samples") }} AS samples
FROM sample_line l
JOIN _sample_contexts c USING (context_key);
