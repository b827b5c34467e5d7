-- The frames of callsite ?1, leaf first, with their place in the builds of run ?2.
SELECT fn.guid, coalesce(file.path, '') AS file, coalesce(l.line, 0) AS line, f.column_number
FROM callsite_frame c
JOIN frame f USING (frame_key)
JOIN function fn USING (function_key)
LEFT JOIN source_line l ON l.frame_key = f.frame_key AND l.build_key IN (SELECT build_key FROM run_module WHERE run_id = ?2)
LEFT JOIN source_file file USING (file_key)
WHERE c.callsite_key = ?1
GROUP BY c.position
ORDER BY c.position;
