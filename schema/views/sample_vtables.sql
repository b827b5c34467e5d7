{% from "parts/samples.sql" import call_counts %}
-- The vtables that each virtual call went through.
--
-- One row per (record, line, vtable).
--
-- @column run_id        INTEGER The run.
-- @column context_id    TEXT    Content id of the context, 16 hex digits; the same in every run and warehouse.
-- @column context       TEXT    The context as LLVM spells it, outermost first: `main:3 @ _Z3foov`. An unknown name is its GUID.
-- @column function      TEXT    Demangled name, or the GUID if no name is known.
-- @column line_offset   INTEGER Lines below the function's first line, modulo 2^16; or the index of a probe.
-- @column discriminator INTEGER Tells apart the blocks of one line; 0 if none.
-- @column vtable        TEXT    Its demangled name, or its GUID.
-- @column vtable_guid   TEXT    LLVM's hash of its name, 16 hex digits.
-- @column samples       INTEGER Sampled calls.
CREATE VIEW sample_vtables AS
{{ call_counts(of="vtable", where="t.is_vtable") }};
