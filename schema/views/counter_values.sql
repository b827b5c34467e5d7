{% from "parts/counters.sql" import entry, functions_of_runs %}
-- Every counter of each counter run, zeros included.
--
-- One row per (run, function, hash, counter). Join it to `counter_functions` on `run_id`, `guid` and `hash`.
--
-- @column run_id   INTEGER The run.
-- @column guid     TEXT    The function, as in `counter_functions`.
-- @column hash     TEXT    Hash of its control flow.
-- @column position INTEGER Place among the function's counters, from 0.
-- @column count    INTEGER How often it was reached.
CREATE VIEW counter_values AS
SELECT
  r.run_id,
  printf('%016x', f.guid) AS guid,
  printf('%016x', f.hash) AS hash,
  counter.key AS position,
  CAST(counter.value AS INTEGER) AS count
FROM {{ functions_of_runs() }}
JOIN json_each(
  '[' || replace(replace(coalesce({{ entry(2) }}, ''), 'Z', 'zzzzzzzz'), 'z', '0,')
  {# The zeros at the end were left out, and this adds at least as many. #}
  || replace(hex(zeroblob(f.counters)), '00', '0,') || '0]'
) counter
WHERE counter.key < f.counters;
