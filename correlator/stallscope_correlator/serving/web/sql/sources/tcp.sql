-- The plotted measures of each node's TCP.
SELECT time, resolution_s, node AS device, blamed, retransmits * 1000 / nullif(interval_ms, 0) AS tcp_retransmits
FROM {tcp} JOIN members USING (node)
