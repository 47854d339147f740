-- Each unbroken time in which one of some nodes was drained or down, the latest first.
--: tables = ["node_states"]
WITH states AS (
    SELECT
        *, short_name(node) AS host,
        count(*) FILTER (state = 'available') OVER in_order AS outage, lead(start_time) OVER in_order AS next_time
    FROM node_states
    WHERE list_contains($hosts, short_name(node))
    WINDOW in_order AS (PARTITION BY cluster, node ORDER BY start_time)
)
SELECT
    host, node, arg_max(state, start_time) AS state, arg_max(reason, start_time) AS reason,
    seconds(min(start_time)) AS since, seconds(arg_max_null(next_time, start_time)) AS returned_time
FROM states
WHERE state <> 'available'
GROUP BY host, cluster, node, outage
HAVING coalesce(returned_time > $since, true)
ORDER BY since DESC
