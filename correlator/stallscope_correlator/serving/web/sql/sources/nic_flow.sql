SELECT
    time, resolution_s, hash(node, interface) AS device, blamed,
    paused_by_peer_ms * 100 / nullif(interval_ms, 0) AS paused
FROM nic_flow_over(to_timestamp($read_from), to_timestamp($until), step := to_seconds($step_s)) JOIN members USING (node)
