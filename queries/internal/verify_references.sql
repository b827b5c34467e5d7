-- Each kind of broken reference, and how many there are. Those in JSON arrays are found when the
-- runs are read.
SELECT 'rows of ' || "table" || ' that name a missing ' || parent, count(*)
FROM pragma_foreign_key_check GROUP BY 1
UNION ALL
SELECT 'stacks that belong to no run', count(*)
FROM call_stack WHERE stack_key NOT IN (SELECT stack_key FROM alloc_site)
UNION ALL
SELECT 'sample contexts that belong to no run', count(*)
FROM sample_context WHERE context_key NOT IN (SELECT context_key FROM sample_record)
