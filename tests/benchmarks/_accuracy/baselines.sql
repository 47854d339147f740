-- What operators run today: a threshold on each layer, one for hangs and one on utilisation, each over 30 s.
WITH gpus AS (
    SELECT node, gpu, time_bucket(INTERVAL 30 SECOND, time) AS since,
        avg(temperature_c) >= 85 AS thermal,
        avg((clock_reasons & 130 > 0 OR power_limit_w < default_power_limit_w)::INTEGER) > 0.5 AS power,
        max(lost) = 1 OR min(pcie_width) < 16 AS hardware,
        avg(utilisation_pct) > 95 AND avg(power_w / default_power_limit_w) < 0.25 AS hang,
        avg(utilisation_pct) < 50 AND min(memory_used_mib) > 2000 AS utilisation
    FROM gpu GROUP BY ALL
),

alerts AS (
    SELECT node, cause, since
    FROM gpus UNPIVOT (fires FOR cause IN (thermal, power, hardware, hang, utilisation)) WHERE fires
    UNION ALL
    SELECT node, 'hardware', time - INTERVAL 30 SECOND FROM event WHERE layer = 'hardware'
    UNION ALL
    SELECT node, 'network', time_bucket(INTERVAL 30 SECOND, time) AS since
    FROM rdma_port GROUP BY node, device, since
    HAVING min(up) = 0 OR min(rate_mbit_per_s) < 400000 OR avg(lost_packets) > 100
        OR avg(transmit_wait_ticks) > 25e6 OR avg(congestion_notices_received) > 20000
    UNION ALL
    SELECT node, 'storage', time_bucket(INTERVAL 30 SECOND, time) AS since
    FROM mount GROUP BY node, file_system, since HAVING max(hung) = 1 OR sum(wait_ms) > 20 * sum(operations)
    UNION ALL
    SELECT node, 'storage', time_bucket(INTERVAL 30 SECOND, time)
    FROM disk GROUP BY ALL HAVING sum(read_ms) > 20 * sum(reads) + 100
    UNION ALL
    SELECT node, 'cpu', time_bucket(INTERVAL 30 SECOND, time)
    FROM host GROUP BY ALL HAVING avg(cpu_pressure_ms) > 250
    UNION ALL
    SELECT node, 'memory', time_bucket(INTERVAL 30 SECOND, time)
    FROM host GROUP BY ALL HAVING avg(memory_pressure_ms) > 100
)

SELECT DISTINCT node, cause, epoch(since) FROM alerts
