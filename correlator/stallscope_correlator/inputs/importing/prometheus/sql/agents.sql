-- The hour in which an agent first looked at each node's GPUs. From then on, the node's time is the agent's.
SELECT short_name(node) AS host, (epoch(min(time))::BIGINT // 3600) * 3600 AS since
FROM (
    SELECT node, time FROM gpu_holder_hours
    UNION ALL
    SELECT node, time - INTERVAL 1 SECOND FROM _pending_gpu_holder()
    UNION ALL
    SELECT node, time - INTERVAL 1 SECOND FROM _pending_gpu()
)
GROUP BY host
