-- The runs, with their labels and totals. A sample or counter run also has its default `measure`, with its `total` and `unit`.
--
-- @param runs mixed-dumps= Which runs.
SELECT
  r.run_id,
  r.kind,
  r.time,
  r.program,
  r.build_id,
  coalesce(h.contexts, s.contexts) AS contexts,
  h.bytes,
  s.samples,
  (SELECT string_agg(l.key || '=' || l.value, ',' ORDER BY l.key) FROM run_labels l WHERE l.run_id = r.run_id) AS labels,
  r.source,
  r.profiler,
  h.peak,
  h.live,
  r.process,
  CASE WHEN r.is_coarse = 1 THEN 'yes' END AS coarse,
  m.measure,
  m.amount AS total,
  m.unit
FROM runs r
LEFT JOIN heap_totals h ON h.run_id = r.run_id
LEFT JOIN sample_runs s ON s.run_id = r.run_id
LEFT JOIN (SELECT * FROM measured_runs WHERE is_default = 1) m ON m.run_id = r.run_id
WHERE r.run_id IN (SELECT run_id FROM selected_runs)
ORDER BY r.run_id;
