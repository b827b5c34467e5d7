{% from "parts/numbers.sql" import clamped %}
-- What each function allocates.
--
-- One row per (run, function). The copies of one symbol, such as `f` and `f.llvm.1`, share a row.
-- An amount is NULL if none of its stacks has that measure.
--
-- @column run_id             INTEGER The run.
-- @column function           TEXT    Demangled name, or the GUID if no name is known.
-- @column guid               TEXT    LLVM's hash of the function's name, 16 hex digits.
{% for measure in heap_measures %}
-- @column self_{{ measure.name }}      INTEGER {{ measure.meaning }} of the stacks whose leaf it is.
-- @column inclusive_{{ measure.name }} INTEGER {{ measure.meaning }} of the stacks that hold it, each counted once.
-- @column owned_{{ measure.name }}     INTEGER {{ measure.meaning }} of the stacks that it owns.
{% endfor %}
-- @column short_name TEXT The name without parameters and template arguments, as `top` prints it. Overloads share it.
CREATE VIEW function_costs AS
SELECT
  c.run_id,
  fn.name AS function,
  printf('%016x', fn.guid) AS guid,
  {% for measure in heap_measures %}
  {{ clamped("c.self_" ~ measure.name) }} AS self_{{ measure.name }},
  {{ clamped("c.inclusive_" ~ measure.name) }} AS inclusive_{{ measure.name }},
  {{ clamped("c.owned_" ~ measure.name) }} AS owned_{{ measure.name }},
  {% endfor %}
  fn.short_name
FROM function_cost c
JOIN function fn USING (function_key);
