{% from "parts/recipes.sql" import weighted_by_run %}
-- For an export: each value of a label counts equally, however many runs it has.
--
-- Each value gives the mean of its runs. A run without the label is left out.
--
-- @param runs runs= Which runs to take.
-- @param label text The key of the label, such as workload or host.
WITH weights AS MATERIALIZED (
  SELECT run_id, CAST(1 AS DOUBLE) / count(*) OVER (PARTITION BY value) AS weight
  FROM run_labels
  WHERE key = $label AND run_id IN (SELECT run_id FROM selected_runs)
)
{{ weighted_by_run("sample_contexts") }};
