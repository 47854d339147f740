-- The plotted measures of RDMA ports.
WITH cabled AS (SELECT DISTINCT host || '/' || via AS name FROM wired WHERE blamed AND kind IN ('leaf', 'rail'))
SELECT
    time, resolution_s, hash(node, ports.device, port) AS device,
    CASE
        WHEN $kind = 'port' THEN blamed AND ports.device = split_part($part, '/', 2)
        WHEN (SELECT count(name) FROM cabled) > 0 THEN host || '/' || ports.device IN (FROM cabled)
        ELSE blamed
    END AS blamed,
    tx_kib * 8.192e-3 / nullif(interval_ms, 0) AS rdma_sent,
    if(up = 0, 0, rate_mbit_per_s / 1000) AS rdma_rate,
    transmit_wait_ticks / 1000 / nullif(interval_ms, 0) AS transmit_wait,
    lost_packets * 1000 / nullif(interval_ms, 0) AS rdma_losses
FROM {rdma_port} AS ports
JOIN members USING (node)
