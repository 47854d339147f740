-- Silences, planned work, maintenance reservations and nodes out of service, where they overlap the span.
--: tables = ["node_states", "planned_work", "reservations", "silences"]
WITH suppressions AS (
    SELECT 'planned' AS hold, kind, part AS name, start_time, end_time, false AS down FROM planned_work
    UNION ALL
    SELECT 'planned', 'node', unnest(nodes), start_time, end_time, false FROM reservations WHERE maintenance
    UNION ALL
    SELECT 'silenced', kind, concat_ws('/', cluster, name), start_time, end_time, false FROM silences
    UNION ALL
    SELECT 'drained', 'node', node, start_time, end_time, state = 'down' FROM node_states WHERE state <> 'available'
)
SELECT
    hold, kind, if(kind = 'node', short_name(name), name) AS name,
    seconds(start_time) AS start, coalesce(seconds(end_time), $forever) AS "end", down
FROM suppressions
WHERE "end" >= $since AND start <= $until AND start < "end"
