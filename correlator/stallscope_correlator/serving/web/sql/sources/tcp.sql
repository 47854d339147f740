SELECT time, resolution_s, node AS device, blamed, retransmits * 1000 / nullif(interval_ms, 0) AS tcp_retransmits
FROM tcp_over(to_timestamp($read_from), to_timestamp($until), step := to_seconds($step_s)) JOIN members USING (node)
