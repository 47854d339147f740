-- Each node's use of each network file system. One that is hung counts as ten seconds an operation.

SELECT
    node, file_system, 'node' AS kind, node AS part, NULL::VARCHAR[] AS via, NULL::VARCHAR AS holder,
    min(server) AS server,
    if(avg(hung) >= 0.3, 10000, sum(wait_ms) / nullif(sum(operations), 0)) AS latency_ms,
    -- Jobs ask for things of different cost, so equally slow mounts differ widely. The root brings them closer.
    sqrt(latency_ms) AS slowness,
    if(sum(written_kib) > sum(read_kib), latency_ms, NULL) AS write_latency_ms
FROM mount
WHERE t >= $since AND t < $until
GROUP BY node, file_system
-- A node that only keeps a mount alive asks for cheaper things than one that reads, so it is no witness.
HAVING latency_ms IS NOT NULL AND (avg(operations) >= 2 OR avg(wait_ms) >= 100 OR avg(hung) >= 0.3)
ORDER BY node, part, file_system
