-- Each node's use of each network file system. One that is hung counts as ten seconds an operation.

SELECT
    node, file_system, 'node' AS kind, node AS part, NULL::VARCHAR[] AS via, NULL::VARCHAR AS holder,
    min(server) AS server,
    if(avg(hung) >= 0.3, 10000, sum(wait_ms) / nullif(sum(operations), 0)) AS latency_ms,
    if(sum(written_kib) > sum(read_kib), latency_ms, NULL) AS write_latency_ms
FROM mount
WHERE t >= $since AND t < $until
GROUP BY node, file_system
HAVING latency_ms IS NOT NULL
ORDER BY node, part, file_system
