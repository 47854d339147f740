-- The uplinks of a switch that are worse than its others.

WITH ports AS (
    SELECT
        port,
        arg_max(coalesce(rate_mbit_per_s, 0) * up, t) / 1000 AS gbit, max(rate_mbit_per_s * up) / 1000 AS own_best,
        sum(link_errors) FILTER (t >= $until - 40) AS errors,
        arg_max(per_s(transmit_wait_ticks, interval_ms), t) AS held_back,
        arg_max(mib_per_s(tx_kib, interval_ms) * 8.388608 / rate_mbit_per_s, t) AS load
    FROM switch_port
    SEMI JOIN (SELECT unnest(uplink_ports) AS port FROM parts WHERE part = $switch) USING (port)
    WHERE (switch = $switch OR switch IN (SELECT guid FROM parts WHERE part = $switch))
        AND t >= $until - getvariable('memory_s') AND t < $until
    GROUP BY port
),
compared AS (
    SELECT *, greatest(own_best, median(gbit) OVER ()) AS usual_gbit, quantile_disc(load, 0.5) OVER () AS usual_load
    FROM ports
),
told AS (
    SELECT port, CASE
        WHEN gbit = 0 AND own_best > 0 THEN 'its link went down'
        WHEN gbit > 0 AND gbit <= 0.75 * usual_gbit THEN format('it ran at {:.0f} of {:.0f} Gbit/s', gbit, usual_gbit)
        WHEN errors >= 10 THEN format('it had {:,} link errors', errors::BIGINT)
        WHEN load >= 0.8 AND usual_load <= load / 2 THEN format('it was {:.0f}% full, and the others were not', load * 100)
    END AS story
    FROM compared
)
SELECT $switch || '/' || port, story FROM told WHERE story IS NOT NULL ORDER BY port
