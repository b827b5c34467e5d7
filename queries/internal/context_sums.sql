-- What decides the class of each context of run ?1, if that run has lifetimes.
SELECT total_size, alloc_count, total_lifetime, total_lifetime_access_density, context_id
FROM _export_sites
WHERE run_id = ?1 AND context_id IS NOT NULL AND (SELECT lifetime FROM heap_total WHERE run_id = ?1) IS NOT NULL;
