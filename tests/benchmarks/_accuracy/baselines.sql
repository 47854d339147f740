-- What operators run today: a threshold on each layer, held for most of 30 s, and one on utilisation.
WITH gpus AS (
    SELECT node, gpu, time_bucket(INTERVAL 30 SECOND, time) AS since,
        avg(temperature_c) >= 85 AS thermal,
        avg((clock_reasons & 128 > 0 OR power_limit_w < default_power_limit_w)::INTEGER) > 0.5 AS power,
        max(lost) = 1 OR min(pcie_width) < 16 AS hardware,
        avg(utilisation_pct) < 50 AND min(memory_used_mib) > 1000 AS utilisation
    FROM gpu GROUP BY ALL
),

alerts AS (
    SELECT node, cause, 'gpu' AS part_kind, gpu AS part, since
    FROM gpus UNPIVOT (fires FOR cause IN (thermal, power, hardware, utilisation)) WHERE fires
    UNION ALL
    SELECT node, 'hardware', 'gpu', gpu, time - INTERVAL 30 SECOND FROM event WHERE layer = 'hardware'
    UNION ALL
    SELECT node, 'network', 'port', node || '/' || device, time_bucket(INTERVAL 30 SECOND, time) AS since
    FROM rdma_port GROUP BY node, device, since
    HAVING min(up) = 0 OR min(rate_mbit_per_s) < 400000 OR avg(lost_packets) > 100
        OR avg(transmit_wait_ticks) > 25e6 OR avg(congestion_notices_received) > 20000
    UNION ALL
    SELECT node, 'storage', 'mount', file_system, time_bucket(INTERVAL 30 SECOND, time)
    FROM mount GROUP BY ALL HAVING max(hung) = 1 OR sum(wait_ms) > 20 * sum(operations)
    UNION ALL
    SELECT node, 'storage', 'node', node, time_bucket(INTERVAL 30 SECOND, time)
    FROM disk GROUP BY ALL HAVING sum(read_ms) > 20 * sum(reads) + 100
    UNION ALL
    SELECT node, 'cpu', 'node', node, time_bucket(INTERVAL 30 SECOND, time)
    FROM host GROUP BY ALL HAVING avg(cpu_pressure_ms) > 250
    UNION ALL
    SELECT node, 'memory', 'node', node, time_bucket(INTERVAL 30 SECOND, time)
    FROM host GROUP BY ALL HAVING avg(memory_pressure_ms) > 100
)

SELECT node, cause, part_kind, part, epoch(since) FROM alerts
