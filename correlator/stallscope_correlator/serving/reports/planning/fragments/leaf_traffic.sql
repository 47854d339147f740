-- Each leaf's traffic in the busier direction: with its nodes, by their counters, and on its uplinks, by its own.
WITH wired AS (
    SELECT DISTINCT short_name(node) AS host, part AS leaf, via FROM ($wiring) WHERE kind = 'leaf'
),
leaves AS (
    SELECT part AS leaf, max(downlink_gbit) AS down, max(uplink_gbit) AS up, max(uplink_ports) AS uplink_ports
    FROM ($parts)
    WHERE kind = 'leaf'
    GROUP BY leaf
),
ports AS (
    SELECT short_name(node) AS host, device, port, interface, time, resolution_s, interval_ms, tx_kib, rx_kib
    FROM rdma_port_over($since, $until, $resolution)
    UNION ALL BY NAME
    SELECT short_name(node) AS host, interface, time, resolution_s, interval_ms, tx_kib, rx_kib
    FROM nic_over($since, $until, $resolution)
),
-- RDMA passes the kernel by, so an interface that has both kinds of counter counts both.
links AS (
    SELECT leaf, 'downlinks' AS side, host AS far_end, ports.* EXCLUDE (host)
    FROM ports JOIN (SELECT *, count(*) OVER (PARTITION BY host) AS links FROM wired) USING (host)
    WHERE via IN (device, interface) OR (via IS NULL AND links = 1 AND device IS NOT NULL)
    UNION ALL BY NAME
    SELECT leaf, 'uplinks' AS side, port AS far_end, time, resolution_s, interval_ms, tx_kib, rx_kib
    FROM switch_port_over($since, $until, $resolution)
    JOIN leaves ON leaf = switch AND list_contains(uplink_ports, port)
),
rates AS (
    SELECT
        leaf, side, far_end, coalesce(interface, device) AS link, $slot AS slot,
        greatest(60, max(resolution_s)) AS slot_s,
        sum(tx_kib) * 8192 / 1e9 / greatest(slot_s, sum(interval_ms) / 1000) AS sent,
        sum(rx_kib) * 8192 / 1e9 / greatest(slot_s, sum(interval_ms) / 1000) AS received
    FROM links
    GROUP BY leaf, side, far_end, device, interface, port, slot
)
SELECT
    leaf, side, slot, max(slot_s) AS slot_s, greatest(sum(sent), sum(received)) AS rate,
    count(DISTINCT (far_end, link)) FILTER (sent IS NOT NULL) AS counted,
    max(if(side = 'downlinks', down, up)) AS rating
FROM rates LEFT JOIN leaves USING (leaf)
GROUP BY leaf, side, slot
