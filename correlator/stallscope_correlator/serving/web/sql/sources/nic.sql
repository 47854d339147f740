-- Loopback counts, as the ranks of one node may talk over it.
SELECT
    time, resolution_s, node AS device, blamed,
    max(greatest(tx_kib, rx_kib) * 8.192e-3 / nullif(interval_ms, 0)) AS nic_traffic
FROM {nic} JOIN members USING (node)
GROUP BY ALL
