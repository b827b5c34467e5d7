-- Narrower rows for alloc sites, and no row for a call that follows from a run's callsites.

-- The context id that the stack had in the first run with it.
ALTER TABLE call_stack ADD COLUMN context_id INTEGER;
UPDATE call_stack SET context_id = first.context_id
FROM (SELECT stack_key, context_id, min(run_id) FROM alloc_site GROUP BY stack_key) AS first
WHERE first.stack_key = call_stack.stack_key;

-- In the next two tables, a statistic is NULL where the source has none. A column `NAME_gap` holds
-- how far NAME is below the value that another statistic suggests; see src/warehouse/site_layout.rs.

-- The statistics that many sites have in common. Rows may repeat.
CREATE TABLE site_detail (
  detail_key        INTEGER PRIMARY KEY,
  allocator_key     INTEGER REFERENCES allocator,
  -- A site's context differs from its stack's if the run counts other libraries as its own.
  has_other_context INTEGER NOT NULL,
  other_context_id  INTEGER,
  min_size INTEGER,
  max_size INTEGER,
  alloc_timestamp_gap INTEGER,
  min_lifetime INTEGER,
  max_lifetime INTEGER,
  alloc_cpu_id INTEGER,
  dealloc_cpu_id INTEGER,
  num_migrated_cpu INTEGER,
  num_lifetime_overlaps INTEGER,
  num_same_alloc_cpu_gap INTEGER,
  num_same_dealloc_cpu_gap INTEGER,
  data_type_id INTEGER,
  peak_bytes INTEGER,
  live_bytes INTEGER,
  live_count INTEGER,
  temporary_count INTEGER
) STRICT;

ALTER TABLE alloc_site RENAME TO wide_site;

CREATE TABLE alloc_site (
  run_id     INTEGER NOT NULL REFERENCES run,
  stack_key  INTEGER NOT NULL REFERENCES call_stack,
  detail_key INTEGER REFERENCES site_detail,
  alloc_count INTEGER,
  total_access_count INTEGER,
  min_access_count INTEGER,
  max_access_count INTEGER,
  total_size INTEGER,
  dealloc_timestamp INTEGER,
  total_lifetime INTEGER,
  total_access_density INTEGER,
  min_access_density INTEGER,
  max_access_density INTEGER,
  total_lifetime_access_density_gap INTEGER,
  min_lifetime_access_density_gap INTEGER,
  max_lifetime_access_density_gap INTEGER,
  PRIMARY KEY (run_id, stack_key)
) STRICT, WITHOUT ROWID;

-- Each old row, with the columns that are new.
CREATE VIEW converted_site AS
SELECT
  w.*,
  w.context_id IS NOT s.context_id AS has_other_context,
  nullif(w.context_id, s.context_id) AS other_context_id,
  (alloc_timestamp & ~0xFFFFFFFF)
    | (((coalesce(dealloc_timestamp, 0) & 0xFFFFFFFF) - (alloc_timestamp & 0xFFFFFFFF)) & 0xFFFFFFFF)
    AS alloc_timestamp_gap,
  (num_same_alloc_cpu & ~0xFFFFFFFF)
    | (((coalesce(alloc_count, 0) & 0xFFFFFFFF) - (num_same_alloc_cpu & 0xFFFFFFFF)) & 0xFFFFFFFF)
    AS num_same_alloc_cpu_gap,
  (num_same_dealloc_cpu & ~0xFFFFFFFF)
    | (((coalesce(alloc_count, 0) & 0xFFFFFFFF) - (num_same_dealloc_cpu & 0xFFFFFFFF)) & 0xFFFFFFFF)
    AS num_same_dealloc_cpu_gap,
  (total_lifetime_access_density & ~0xFFFFFFFF)
    | (((coalesce(total_access_density, 0) & 0xFFFFFFFF) * 1000 - (total_lifetime_access_density & 0xFFFFFFFF)) & 0xFFFFFFFF)
    AS total_lifetime_access_density_gap,
  (min_lifetime_access_density & ~0xFFFFFFFF)
    | (((coalesce(min_access_density, 0) & 0xFFFFFFFF) * 1000 - (min_lifetime_access_density & 0xFFFFFFFF)) & 0xFFFFFFFF)
    AS min_lifetime_access_density_gap,
  (max_lifetime_access_density & ~0xFFFFFFFF)
    | (((coalesce(max_access_density, 0) & 0xFFFFFFFF) * 1000 - (max_lifetime_access_density & 0xFFFFFFFF)) & 0xFFFFFFFF)
    AS max_lifetime_access_density_gap
FROM wide_site w LEFT JOIN call_stack s USING (stack_key);

INSERT INTO site_detail
SELECT DISTINCT
  NULL, allocator_key, has_other_context, other_context_id, min_size, max_size, alloc_timestamp_gap, min_lifetime,
  max_lifetime, alloc_cpu_id, dealloc_cpu_id, num_migrated_cpu, num_lifetime_overlaps, num_same_alloc_cpu_gap,
  num_same_dealloc_cpu_gap, data_type_id, peak_bytes, live_bytes, live_count, temporary_count
FROM converted_site;

CREATE INDEX site_detail_by_content ON site_detail (
  allocator_key, has_other_context, other_context_id, min_size, max_size, alloc_timestamp_gap, min_lifetime,
  max_lifetime, alloc_cpu_id, dealloc_cpu_id, num_migrated_cpu, num_lifetime_overlaps, num_same_alloc_cpu_gap,
  num_same_dealloc_cpu_gap, data_type_id, peak_bytes, live_bytes, live_count, temporary_count
);

INSERT INTO alloc_site
SELECT
  run_id,
  stack_key,
  (
    SELECT detail_key FROM site_detail d
    WHERE (
      d.allocator_key, d.has_other_context, d.other_context_id, d.min_size, d.max_size, d.alloc_timestamp_gap,
      d.min_lifetime, d.max_lifetime, d.alloc_cpu_id, d.dealloc_cpu_id, d.num_migrated_cpu, d.num_lifetime_overlaps,
      d.num_same_alloc_cpu_gap, d.num_same_dealloc_cpu_gap, d.data_type_id, d.peak_bytes, d.live_bytes, d.live_count,
      d.temporary_count
    ) IS (
      c.allocator_key, c.has_other_context, c.other_context_id, c.min_size, c.max_size, c.alloc_timestamp_gap,
      c.min_lifetime, c.max_lifetime, c.alloc_cpu_id, c.dealloc_cpu_id, c.num_migrated_cpu, c.num_lifetime_overlaps,
      c.num_same_alloc_cpu_gap, c.num_same_dealloc_cpu_gap, c.data_type_id, c.peak_bytes, c.live_bytes, c.live_count,
      c.temporary_count
    )
  ),
  alloc_count, total_access_count, min_access_count, max_access_count, total_size, dealloc_timestamp, total_lifetime,
  total_access_density, min_access_density, max_access_density, total_lifetime_access_density_gap,
  min_lifetime_access_density_gap, max_lifetime_access_density_gap
FROM converted_site c;

DROP INDEX site_detail_by_content;
DROP VIEW converted_site;
DROP TABLE wide_site;

-- The position in the chain from which on each frame calls another function: 1 if the callsite is
-- always a leaf, whose innermost frame allocates, and 0 otherwise. NULL if it is in no stack.
ALTER TABLE run_callsite ADD COLUMN first_caller INTEGER;
UPDATE run_callsite SET first_caller = (
  SELECT CASE WHEN coalesce(max(position), -1) < 1 THEN coalesce(max(position), -1) + 1 END
  FROM callsite_frame link JOIN frame f USING (frame_key)
  WHERE link.callsite_key = run_callsite.callsite_key AND NOT EXISTS (
    SELECT 1 FROM function_call c
    WHERE (c.run_id, c.function_key, c.callsite_key) = (run_callsite.run_id, f.function_key, link.callsite_key)
  )
);

-- The calls that an import listed.
CREATE TABLE declared_call (
  run_id       INTEGER NOT NULL REFERENCES run,
  function_key INTEGER NOT NULL REFERENCES function,
  callsite_key INTEGER NOT NULL REFERENCES callsite,
  PRIMARY KEY (run_id, function_key, callsite_key)
) STRICT, WITHOUT ROWID;
INSERT INTO declared_call SELECT run_id, function_key, callsite_key FROM function_call WHERE is_declared;
DROP TABLE function_call;

-- The planner reads the typical sizes again, which it forgot with the old table.
ANALYZE sqlite_schema;
