-- RDMA ports and flow control on each job's nodes in each second.

CREATE OR REPLACE TEMP TABLE fabric_signals AS
WITH rdma AS (
    SELECT
        node, t,
        sum(mib_per_s(tx_kib, interval_ms)) AS rdma_mib,
        sum(per_s(tx_packets, interval_ms)) AS rdma_packets,
        avg(coalesce(rate_mbit_per_s * up, 0)) FILTER (up = 0 OR rate_mbit_per_s IS NOT NULL) AS rdma_mbit,
        min(rate_mbit_per_s) FILTER (tx_kib > 0) AS slowest_mbit,
        max(mib_per_s(tx_kib, interval_ms) * 8.388608 / rate_mbit_per_s) AS port_load,
        max(per_s(transmit_wait_ticks, interval_ms)) AS transmit_wait,
        sum(per_s(greatest(congestion_notices_received, congestion_notices_sent), interval_ms)) AS congestion_notices,
        sum(per_s(lost_packets, interval_ms)) AS rdma_losses,
        -- These are read every 10 s. With 0 in between, their mean is their rate.
        sum(coalesce(link_errors, 0)) AS rdma_link_errors,
        arg_max(device, (
            coalesce(link_errors, 0) + coalesce(lost_packets, 0),
            coalesce(greatest(transmit_wait_ticks, congestion_notices_received), 0),
            -coalesce(rate_mbit_per_s * up, 0),
            device
        )) AS port
    FROM rdma_port
    GROUP BY node, t
),
flow AS (
    SELECT
        node, t,
        max(share(paused_by_peer_ms, interval_ms)) AS paused_by_peer,
        max(share(paused_peer_ms, interval_ms)) AS paused_peer
    FROM nic_flow
    GROUP BY node, t
)
SELECT
    job, t,
    max(COLUMNS(* EXCLUDE (job, t, node, port, rdma_mbit, slowest_mbit))),
    1 - min(slowest_mbit) / max(slowest_mbit) AS port_lag,
    min(rdma_mbit) AS rdma_mbit,
    arg_max(port || ' on ' || node, (
        coalesce(rdma_link_errors + coalesce(rdma_losses, 0), 0), coalesce(paused_by_peer, 0),
        coalesce(greatest(transmit_wait, congestion_notices), 0), -coalesce(rdma_mbit, 0), node
    )) AS rdma_port,
    arg_max(node, (coalesce(paused_by_peer, 0), node)) AS paused_node,
    arg_max(node, (coalesce(paused_peer, 0), node)) AS pausing_node
FROM new_nodes LEFT JOIN rdma USING (node, t) LEFT JOIN flow USING (node, t)
GROUP BY job, t;
