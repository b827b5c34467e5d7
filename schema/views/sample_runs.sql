{% from "parts/numbers.sql" import clamped %}
-- What each sample profile is.
--
-- One row per sample run.
--
-- @column run_id               INTEGER The run.
-- @column contexts             INTEGER Number of records, inlinees included.
-- @column samples              INTEGER Samples in all, each counted once.
-- @column is_context_sensitive INTEGER 1 if its records are calling contexts, 0 if they are functions with inlinees.
-- @column is_probe_based       INTEGER 1 if locations are pseudo-probes, 0 if they are lines.
-- @column is_preinlined        INTEGER 1 if it holds a pre-inliner's decisions.
-- @column is_flow_sensitive    INTEGER 1 if its discriminators are flow-sensitive.
-- @column is_partial           INTEGER 1 if code that it lacks is not thereby cold.
-- @column has_names            INTEGER 0 if the file had only the MD5 of each name.
CREATE VIEW sample_runs AS
SELECT
  s.run_id,
  s.contexts,
  CASE WHEN s.has_samples THEN {{ clamped("s.samples") }} END AS samples,
  s.is_context_sensitive,
  s.is_probe_based,
  s.is_preinlined,
  s.is_flow_sensitive,
  s.is_partial,
  s.has_names
FROM sample_run s;
