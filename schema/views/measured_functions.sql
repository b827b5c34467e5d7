-- `function_costs` and `sample_costs` in one shape.
--
-- One row per (run, function, measure). Always filter on `measure`.
--
-- @column run_id    INTEGER The run.
-- @column function  TEXT    Demangled name, or the GUID if no name is known.
-- @column measure   TEXT    `bytes`, `allocs`, `accesses`, `lifetime` (in ms) or `samples`.
-- @column self      INTEGER Amount of the stacks whose leaf it is.
-- @column inclusive INTEGER Amount of the stacks that hold it, each counted once.
-- @column owned     INTEGER Amount of the stacks that it owns.
CREATE VIEW measured_functions AS
SELECT run_id, function, 'bytes' AS measure, self_bytes AS self, inclusive_bytes AS inclusive, owned_bytes AS owned FROM function_costs
UNION ALL SELECT run_id, function, 'allocs', self_allocs, inclusive_allocs, owned_allocs FROM function_costs
UNION ALL SELECT run_id, function, 'accesses', self_accesses, inclusive_accesses, owned_accesses FROM function_costs
UNION ALL SELECT run_id, function, 'lifetime', self_lifetime, inclusive_lifetime, owned_lifetime FROM function_costs
UNION ALL SELECT run_id, function, 'samples', self_samples, inclusive_samples, owned_samples FROM sample_costs;
