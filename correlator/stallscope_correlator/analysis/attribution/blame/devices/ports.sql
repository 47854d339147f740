-- Each port that carries traffic, or that has lost its link. Error counts are read every 10 s.

WITH rdma AS (
    SELECT
        node, device, min(interface) AS interface,
        avg(mib_per_s(tx_kib, interval_ms)) AS mib,
        avg(per_s(transmit_wait_ticks, interval_ms)) AS held_back,
        avg(per_s(greatest(congestion_notices_received, congestion_notices_sent), interval_ms)) AS notified,
        avg(per_s(lost_packets, interval_ms)) AS lossy,
        sum(link_errors) AS erring,
        avg(coalesce(rate_mbit_per_s * up, 0)) AS mbit
    FROM rdma_port
    WHERE t >= $since AND t < $until
    GROUP BY node, device
),
flow AS (
    SELECT
        node, interface,
        avg(mib_per_s(tx_kib, interval_ms)) AS mib,
        avg(share(paused_by_peer_ms, interval_ms)) AS paused,
        sum(link_errors) AS erring
    FROM nic_flow
    WHERE t >= $since AND t < $until
    GROUP BY node, interface
),
ports AS (
    SELECT
        node, coalesce(device, interface) AS name, interface, coalesce(rdma.mib, flow.mib) AS mib,
        held_back, notified, lossy, paused, coalesce(rdma.erring, flow.erring) AS erring,
        1 - mbit / nullif(max(mbit) OVER (PARTITION BY device), 0) AS slow
    FROM rdma FULL JOIN flow USING (node, interface)
)
SELECT
    node, 'port' AS kind, node || '/' || name AS part, [name, interface] AS via, NULL::VARCHAR AS holder,
    * EXCLUDE (node, name, interface)
FROM ports
WHERE mib >= 1 OR slow > 0.5 OR held_back > 0 OR paused > 0
ORDER BY node, part
