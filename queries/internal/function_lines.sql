-- The profiled lines of the function with the key ?1, in the builds of run ?2.
SELECT f.line_offset, l.line, f.column_number, file.path, l.file_md5, b.build_id, m.name
FROM frame f
CROSS JOIN run_module m
CROSS JOIN source_line l ON l.build_key = m.build_key AND l.frame_key = f.frame_key
CROSS JOIN source_file file ON file.file_key = l.file_key
CROSS JOIN build b ON b.build_key = m.build_key
WHERE f.function_key = ?1 AND m.run_id = ?2;
