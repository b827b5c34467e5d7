{% from "parts/recipes.sql" import current_records %}
-- For an export: leaves out the records whose function's control flow has changed since.
--
-- A function's checksum is that of the latest selected run to have one. Records without one stay.
--
-- @param runs sample-runs= Which runs to take.
{{ current_records() }};
