-- How many copies of call stacks are saved by storing each once.
--
-- @param runs heap-runs= Which runs to add up.
SELECT count(*) AS alloc_sites, count(DISTINCT stack_id) AS stacks, count(*) - count(DISTINCT stack_id) AS copies_saved
FROM alloc_sites
WHERE run_id IN (SELECT run_id FROM selected_runs);
