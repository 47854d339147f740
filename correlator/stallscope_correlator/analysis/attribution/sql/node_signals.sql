-- What each job's nodes did in each second, neighbours' work included.

CREATE OR REPLACE TEMP TABLE node_signals AS
WITH disks AS (
    SELECT
        node, t,
        max(share(queue_ms, interval_ms)) AS disk_queue,
        arg_max(device, (coalesce(queue_ms, 0), device)) AS disk,
        sum(mib_per_s(read_kib, interval_ms)) FILTER (stacked = 0) AS disk_read_mib,
        sum(mib_per_s(written_kib, interval_ms)) FILTER (stacked = 0) AS disk_written_mib
    FROM disk
    GROUP BY node, t
),
ports AS (
    SELECT
        *,
        interface = 'lo' AS is_loopback,
        mib_per_s(tx_kib, interval_ms) AS tx_mib,
        mib_per_s(greatest(rx_kib, tx_kib), interval_ms) AS busier_way_mib
    FROM nic
),
links AS (
    SELECT
        node, t,
        -- Interfaces that have never carried traffic have no rows, so one row shows that all the others are silent.
        sum(if(is_loopback, 0 * tx_mib, tx_mib)) AS sent_mib,
        sum(if(is_loopback, tx_mib, 0 * tx_mib)) AS loopback_mib,
        max(busier_way_mib * 8.388608 / speed_mbit_per_s) AS link_load,
        arg_max(speed_mbit_per_s, (coalesce(busier_way_mib, 0), interface)) AS link_mbit,
        sum(per_s(errors, interval_ms)) AS link_errors
    FROM ports
    GROUP BY node, t
),
rates AS (
    SELECT
        job, t, node,
        disks.* EXCLUDE (node, t),
        links.* EXCLUDE (node, t),
        per_s(host.swap_in_pages, host.interval_ms) AS swap_in_pages,
        per_s(tcp.segments_out, tcp.interval_ms) AS segments_out,
        per_s(tcp.segments_in, tcp.interval_ms) AS segments_in,
        per_s(tcp.retransmits, tcp.interval_ms) AS retransmits,
        per_s(tcp.out_of_order, tcp.interval_ms) AS out_of_order,
        per_s(tcp.timeouts, tcp.interval_ms) AS tcp_timeouts
    FROM new_nodes
    LEFT JOIN disks USING (node, t)
    LEFT JOIN links USING (node, t)
    LEFT JOIN host USING (node, t)
    LEFT JOIN tcp USING (node, t)
)
SELECT
    job, t,
    max(COLUMNS(* EXCLUDE (job, t, node, disk, link_mbit))),
    min(link_mbit) AS link_mbit,
    arg_max(disk, (coalesce(disk_queue, 0), node)) AS disk,
    arg_max(node, (coalesce(retransmits, 0) + coalesce(link_errors, 0), coalesce(link_load, 0), node)) AS network_node
FROM rates
GROUP BY job, t;
