-- The name and canonical GUID of each Rust symbol that shares its name with another of the same run.
WITH candidates AS MATERIALIZED (
  SELECT function_key, name, canonical_guid
  FROM function
  WHERE name IN (
    SELECT name FROM function WHERE language = 'rust' GROUP BY name HAVING count(DISTINCT canonical_guid) > 1
  )
), used AS MATERIALIZED (
  SELECT run_id, name, canonical_guid
  FROM candidates JOIN frame USING (function_key) JOIN callsite_frame USING (frame_key) JOIN run_callsite USING (callsite_key)
  UNION
  SELECT run_id, name, canonical_guid
  FROM candidates JOIN sample_context USING (function_key) JOIN sample_record USING (context_key)
)
SELECT DISTINCT name, canonical_guid
FROM used
WHERE (run_id, name) IN (SELECT run_id, name FROM used GROUP BY run_id, name HAVING count(*) > 1);
