-- The first minutes after `$since` in which a node's GPUs worked for at least half of the time that jobs held them.
--: tables = ["ledger"]
WITH loaded AS (
    SELECT seconds(time) AS minute
    FROM ledger
    WHERE time >= to_timestamp($since) AND short_name(node) = $host
    GROUP BY minute
    HAVING sum(gpu_ms) FILTER (state = 'working') >= sum(gpu_ms) / 2
    ORDER BY minute
    LIMIT $most
)
SELECT count(*) AS loaded_minutes, min(minute) AS first_loaded_time, max(minute) + 60 AS last_loaded_time FROM loaded
