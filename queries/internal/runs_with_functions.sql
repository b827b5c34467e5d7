-- The heap runs whose stacks hold one of the functions in ?1, a JSON array of keys.
SELECT DISTINCT run_id
FROM run_callsite
WHERE callsite_key IN (
  SELECT callsite_key
  FROM callsite_frame
  JOIN frame USING (frame_key)
  WHERE function_key IN (SELECT value FROM json_each(?1))
);
