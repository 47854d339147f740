-- Where the scheduler and the nodes' own processes disagree, by the hour.
WITH hours AS (
    SELECT
        time, cluster, job, attempt, node,
        sum(gpu_ms) AS held_ms,
        sum(gpu_ms) FILTER (state = 'idle') AS idle_ms,
        sum(sum(gpu_ms) FILTER (state NOT IN ('idle', 'startup', 'unmeasured')))
            OVER (PARTITION BY cluster, job, attempt) AS used_ms
    FROM ledger_hours
    GROUP BY time, cluster, job, attempt, node
),
judged AS (
    SELECT *, 'never_used' AS kind, idle_ms AS gpu_ms
    FROM hours WHERE cluster IS NOT NULL AND used_ms IS NULL AND idle_ms > 0
    UNION ALL
    SELECT *, 'not_granted', held_ms
    FROM hours SEMI JOIN (
        SELECT node, node_states.start_time, coalesce(node_states.end_time, seen_time) AS end_time
        FROM node_states JOIN clusters USING (cluster)
    ) AS listed
        ON short_name(listed.node) = short_name(hours.node)
        AND listed.start_time < time + INTERVAL 1 HOUR AND listed.end_time > time
    WHERE hours.cluster IS NULL
)
SELECT
    kind, cluster, job, attempt, node,
    min(time) AS first_time, max(time) AS last_time, sum(gpu_ms) / 3.6e6 AS gpu_hours
FROM judged
GROUP BY kind, cluster, job, attempt, node
