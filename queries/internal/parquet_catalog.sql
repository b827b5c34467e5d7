-- What a warehouse knows beyond its runs' own files, and may change at any time. A DuckDB session
-- copies these afresh, along with `functions`, `callsites` and `source_lines`.

-- @table run_ids run:text run_id
SELECT run_id || '-' || revision || '-' || substr(digest, 1, 32) || '-' || time AS run, run_id FROM run WHERE ?1 IS NULL;

-- @table run_labels run_id key:text value:text
SELECT * FROM run_labels WHERE ?1 IS NULL;

-- @table wrapper_patterns scope:text pattern:text is_builtin
SELECT * FROM wrapper_patterns WHERE ?1 IS NULL;

-- @table ingest_log job_id started:text finished:text source:text outcome:text run_id message:text
SELECT * FROM ingest_log WHERE ?1 IS NULL;
