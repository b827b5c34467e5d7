-- The selected runs, with their labels and totals.
--
-- @param runs  The selected run ids, as a JSON array.
SELECT
  r.run_id,
  r.kind,
  r.time,
  r.program,
  r.build_id,
  t.contexts,
  t.bytes,
  (SELECT group_concat(l.key || '=' || l.value, ',') FROM run_labels l WHERE l.run_id = r.run_id) AS labels,
  r.source
FROM runs r
LEFT JOIN heap_totals t USING (run_id)
WHERE r.run_id IN (SELECT value FROM json_each(:runs))
ORDER BY r.run_id;
