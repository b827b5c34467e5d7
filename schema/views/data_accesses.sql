{% from "parts/numbers.sql" import clamped %}
-- Accesses to static data, from an imported profile of version 4.
--
-- One row per (run, sampled datum), and one per (run, datum that is known to be cold).
--
-- @column run_id        INTEGER The run.
-- @column symbol        TEXT    The variable's symbol; NULL for a string literal.
-- @column literal_hash  TEXT    Hash of the string literal, 16 hex digits; NULL for a variable.
-- @column access_count  INTEGER Sampled accesses; NULL in a row that says it is known to be cold.
-- @column is_known_cold INTEGER 1 in such a row.
-- @column locations     TEXT    Where it is defined, as a JSON array of `[file, line]`.
CREATE VIEW data_accesses AS
SELECT
  run_id,
  symbol,
  CASE WHEN literal_hash IS NOT NULL THEN printf('%016x', literal_hash) END AS literal_hash,
  {{ clamped("access_count") }} AS access_count,
  access_count IS NULL AS is_known_cold,
  locations
FROM data_access;
