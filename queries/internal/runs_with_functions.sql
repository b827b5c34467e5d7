-- The runs other than ?2 that have one of the functions in ?1, a JSON array of keys.
SELECT DISTINCT run_id, 1 AS is_heap
FROM run_callsite
WHERE run_id <> ?2 AND callsite_key IN (
  SELECT callsite_key
  FROM callsite_frame
  JOIN frame USING (frame_key)
  WHERE function_key IN (SELECT value FROM json_each(?1))
)
UNION ALL
SELECT DISTINCT run_id, 0 AS is_heap
FROM sample_cost
WHERE run_id <> ?2 AND function_key IN (SELECT value FROM json_each(?1));
