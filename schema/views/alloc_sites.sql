{% from "parts/numbers.sql" import clamped %}
{% from "parts/sites.sql" import statistic %}
{% from "parts/stacks.sql" import file, place %}
-- What was allocated through each call stack.
--
-- One row per (run, stack), so a sum counts every allocation once, inlined or not.
-- A statistic is NULL where the source has none. DHAT's lifetimes and accesses are converted from
-- instructions and bytes.
--
-- @column run_id                        INTEGER The run.
-- @column stack_id                      TEXT    Content id of the call stack, 16 hex digits; the same in every run and warehouse.
-- @column context_id                    TEXT    The compiler's full stack id of the frames that an export writes, 16 hex digits; NULL if there are none.
-- @column function                      TEXT    The leaf function; NULL for a stack without frames.
-- @column owner                         TEXT    First function from the leaf that is no allocator wrapper or standard-library code; the leaf if all are.
-- @column allocator                     TEXT    The function that was called, such as `malloc` or `operator new(unsigned long)`; NULL if unknown.
-- @column alloc_count                   INTEGER Number of allocations.
-- @column total_access_count            INTEGER Loads and stores, summed over the allocations.
-- @column min_access_count              INTEGER Fewest accesses to one allocation.
-- @column max_access_count              INTEGER Most accesses to one allocation.
-- @column total_size                    INTEGER Bytes requested, freed or not: churn, not footprint.
-- @column min_size                      INTEGER Smallest request, in bytes.
-- @column max_size                      INTEGER Largest request, in bytes.
-- @column alloc_timestamp               INTEGER When the last merged block was allocated, in ms from the start.
-- @column dealloc_timestamp             INTEGER When it was freed, or dumped while live, in ms from the start.
-- @column total_lifetime                INTEGER Sum of the lifetimes, in ms.
-- @column min_lifetime                  INTEGER Shortest lifetime, in ms.
-- @column max_lifetime                  INTEGER Longest lifetime, in ms.
-- @column alloc_cpu_id                  INTEGER CPU that allocated the last block; 4294967295 before start-up.
-- @column dealloc_cpu_id                INTEGER CPU that freed it.
-- @column num_migrated_cpu              INTEGER Blocks freed on another CPU; the runtime counts only its first.
-- @column num_lifetime_overlaps         INTEGER Blocks allocated before the previous one was freed.
-- @column num_same_alloc_cpu            INTEGER Blocks allocated on the same CPU as the previous one.
-- @column num_same_dealloc_cpu          INTEGER Blocks freed on the same CPU as the previous one.
-- @column data_type_id                  INTEGER Reserved by LLVM; the runtime writes 0.
-- @column total_access_density          INTEGER Sum over the allocations of accesses per 100 bytes.
-- @column min_access_density            INTEGER Lowest accesses per 100 bytes.
-- @column max_access_density            INTEGER Highest accesses per 100 bytes.
-- @column total_lifetime_access_density INTEGER Sum over the allocations of accesses per 100 bytes and second.
-- @column min_lifetime_access_density   INTEGER Lowest accesses per 100 bytes and second.
-- @column max_lifetime_access_density   INTEGER Highest accesses per 100 bytes and second.
-- @column peak_bytes                    INTEGER Bytes held at the moment when the whole heap was largest.
-- @column live_bytes                    INTEGER Bytes held when the profile was written: leaks, if that was at exit.
-- @column live_count                    INTEGER Blocks held then.
-- @column temporary_count               INTEGER Blocks freed before the next allocation.
-- @column path_id TEXT Hash of its functions without their lines, 16 hex digits; the same in every build.
-- @column short_owner TEXT The owner without parameters and template arguments, as `top` prints it.
-- @column file TEXT The owner's source file in this run's build, as the debug info gives it; NULL if unknown.
-- @column line INTEGER The line in that file from which it allocates or calls; NULL if unknown.
CREATE VIEW alloc_sites AS
SELECT
  a.run_id,
  s.stack_id,
  -- Subqueries cost nothing when their column is not used; a join would.
  (
    SELECT CASE
      WHEN d.has_other_context THEN CASE WHEN d.other_context_id IS NOT NULL THEN printf('%016x', d.other_context_id) END
      WHEN s.context_id IS NOT NULL THEN printf('%016x', s.context_id)
    END
    FROM site_detail d WHERE d.detail_key = a.detail_key
  ) AS context_id,
  (SELECT name FROM function WHERE function_key = s.leaf_key) AS function,
  (SELECT name FROM function WHERE function_key = s.owner_key) AS owner,
  (SELECT name FROM site_detail d JOIN allocator USING (allocator_key) WHERE d.detail_key = a.detail_key) AS allocator,
  {% for name in statistics %}
  {% if stored_as[name].is_detail %}
  (SELECT {{ clamped(statistic(name)) }} FROM site_detail d WHERE d.detail_key = a.detail_key) AS {{ name }},
  {% else %}
  {{ clamped(statistic(name)) }} AS {{ name }},
  {% endif %}
  {% endfor %}
  printf('%016x', s.path_id) AS path_id,
  (SELECT short_name FROM function WHERE function_key = s.owner_key) AS short_owner,
  {{ file("a.run_id", "s.owner_frame_key") }} AS file,
  {{ place("nullif(l.line, 0)", "a.run_id", "s.owner_frame_key") }} AS line
FROM alloc_site a
JOIN call_stack s USING (stack_key);
