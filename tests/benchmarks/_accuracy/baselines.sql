-- What operators run today: a threshold on each layer, over 30 s, and one on utilisation, which names no cause.
WITH breaches AS (
    SELECT time, node, 'thermal' AS cause, 'gpu' AS part_kind, gpu AS part, temperature_c >= 85 AS breached FROM gpu
    UNION ALL SELECT time, node, 'power', 'gpu', gpu, clock_reasons & 128 > 0 OR power_limit_w < default_power_limit_w FROM gpu
    UNION ALL SELECT time, node, 'hardware', 'gpu', gpu, lost = 1 OR pcie_width < 16 FROM gpu
    UNION ALL SELECT time, node, 'hardware', 'gpu', gpu, severity <> 'info' FROM event WHERE layer = 'hardware'
    UNION ALL SELECT time, node, 'network', 'port', node || '/' || device,
        up = 0 OR rate_mbit_per_s < 400000 OR lost_packets > 100
        OR coalesce(transmit_wait_ticks > 25e6, congestion_notices_received > 20000)
    FROM rdma_port
    UNION ALL SELECT time, node, 'storage', 'mount', file_system, hung = 1 OR wait_ms > 20 * operations
    FROM mount WHERE operations > 0 OR hung = 1
    UNION ALL SELECT time, node, 'storage', 'node', node, read_ms > 20 * reads FROM disk
    UNION ALL SELECT time, node, 'cpu', 'node', node, cpu_pressure_ms > 250 FROM host
    UNION ALL SELECT time, node, 'memory', 'node', node, memory_pressure_ms > 100 FROM host
    UNION ALL SELECT time, node, 'utilisation', NULL, NULL, utilisation_pct < 50
    FROM gpu JOIN gpu_holder USING (time, node, gpu) WHERE workload IS NOT NULL
)

SELECT node, cause, part_kind, part, epoch(time)::BIGINT // 30 * 30 AS start
FROM breaches
GROUP BY ALL
HAVING avg(breached::INTEGER) > 0.5
