-- Schema 7 took some runs for dumps of one process that are none, and ordered dumps by their totals.

-- Each build but the first is a process of its own.
UPDATE run SET process = substr(first.digest, 1, 16)
FROM (
  SELECT process, build_id, min(digest) AS digest, row_number() OVER (PARTITION BY process ORDER BY min(run_id)) AS place
  FROM run WHERE process IS NOT NULL GROUP BY process, build_id
) first
WHERE first.process = run.process AND first.build_id IS run.build_id AND first.place > 1;

-- pprof's files were ordered by time. If their totals fall, each has only what was new.
UPDATE run SET process = NULL, dump_order = NULL
WHERE profiler NOT IN ('jemalloc', 'gperftools') AND process IN (
  SELECT process FROM (
    SELECT process, bytes < lag(bytes) OVER (PARTITION BY process ORDER BY dump_order, run_id) AS falls
    FROM run JOIN heap_total USING (run_id) WHERE process IS NOT NULL
  ) WHERE falls
);

-- The lowest 20 bits of jemalloc's order were the dump's number. After `prof.reset`, only that is right.
UPDATE run SET dump_order = dump_order & 0xFFFFF
WHERE profiler = 'jemalloc' AND process IN (
  SELECT process FROM (
    SELECT process, source, (dump_order & 0xFFFFF) < lag(dump_order & 0xFFFFF) OVER (PARTITION BY process ORDER BY dump_order) AS falls
    FROM run WHERE process IS NOT NULL
  ) GROUP BY process HAVING max(falls) AND min(source GLOB '*.[0-9]*.[0-9]*.[fimu]*.heap*')
);
