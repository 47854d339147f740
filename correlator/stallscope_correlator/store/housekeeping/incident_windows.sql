-- The jobs, nodes and times whose raw rows outlive their retention. The margin is added later.
-- Each table holds at least the rows about the time that is being removed.
--: tables = ["incidents", "ledger", "stalls"]
SELECT stalls.job, held.node, stalls.start_time, stalls.end_time
FROM stalls JOIN (SELECT DISTINCT cluster, job, attempt, node FROM ledger) AS held
    ON held.job = stalls.job AND (held.cluster, held.attempt) IS NOT DISTINCT FROM (stalls.cluster, stalls.attempt)
WHERE stalls.cause NOT IN ('checkpoint', 'idle', 'imbalance')
UNION ALL
-- A fault that stalled no job may stay open for weeks. Only its first hour is kept.
SELECT NULL, unnest(nodes), start_time, least(end_time, start_time + INTERVAL 1 HOUR)
FROM incidents
WHERE lost_gpu_seconds = 0 AND cause <> 'unmeasured'
