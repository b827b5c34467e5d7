{% from "parts/heap.sql" import classes_of %}
-- The contexts that turned cold, or stopped being so, between two selections.
--
-- A context keeps its id for as long as none of its frames moves. Bytes are means over the runs
-- that recorded them.
--
-- @param old heap-runs The earlier runs.
-- @param new heap-runs The later runs.
-- @param needs measure=lifetime The runs must have recorded this.
-- @param limit integer=20 The most rows to show.
WITH old_contexts AS MATERIALIZED (
{{ classes_of("old_runs") }}
), new_contexts AS MATERIALIZED (
{{ classes_of("new_runs") }}
)
SELECT b.context_id, b.owner, a.class AS old_class, b.class AS new_class, a.bytes AS old_bytes, b.bytes AS new_bytes
FROM old_contexts a
JOIN new_contexts b ON b.context_id = a.context_id
WHERE a.class <> b.class
ORDER BY b.bytes DESC NULLS LAST, 1
LIMIT $limit;
