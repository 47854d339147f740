-- The plotted measures of Ethernet flow control.
SELECT
    time, resolution_s, hash(node, interface) AS device, blamed,
    paused_by_peer_ms * 100 / nullif(interval_ms, 0) AS paused
FROM {nic_flow} JOIN members USING (node)
