{% from "parts/samples.sql" import call_counts %}
-- The functions that each line called.
--
-- One row per (record, line, target).
--
-- @column run_id        INTEGER The run.
-- @column context_id    TEXT    Content id of the context, 16 hex digits; the same in every run and warehouse.
-- @column context       TEXT    The context as LLVM spells it, outermost first: `main:3 @ _Z3foov`. An unknown name is its GUID.
-- @column function      TEXT    Demangled name, or the GUID if no name is known.
-- @column line_offset   INTEGER Lines below the function's first line, modulo 2^16; or the index of a probe.
-- @column discriminator INTEGER Tells apart the blocks of one line; 0 if none.
-- @column target        TEXT    Its demangled name, or its GUID.
-- @column target_guid   TEXT    LLVM's hash of its name, 16 hex digits.
-- @column samples       INTEGER Sampled calls.
CREATE VIEW sample_targets AS
{{ call_counts(of="target", where="NOT t.is_vtable") }};
