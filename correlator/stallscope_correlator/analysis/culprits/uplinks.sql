-- Each leaf's one uplink that is worse than its others. UFM names a switch by its GUID.
--: tables = ["parts", "switch_port"]

WITH uplinks AS (
    SELECT DISTINCT ON (leaf, switch, port)
        part AS leaf, switch, port, uplink_switches[list_position(uplink_ports, port)] AS spine
    FROM parts, unnest([part, guid]) AS names(switch), unnest(uplink_ports) AS numbers(port)
    WHERE kind = 'leaf' AND epoch(start_time) < $until AND coalesce(epoch(end_time) >= $until, true)
    ORDER BY spine
),
ports AS (
    SELECT
        leaf, port, min(spine) AS spine,
        arg_max(coalesce(rate_mbit_per_s, 0) * up, t) / 1000 AS gbit, max(rate_mbit_per_s * up) / 1000 AS own_best,
        sum(link_errors) FILTER (t >= $until - 40) AS errors,
        max(transmit_wait_ticks * 1000 / nullif(interval_ms, 0)) FILTER (t >= $until - 20) AS waits,
        -- A flood comes in bursts, and the last reading may have fallen between two.
        greatest(arg_max(load, t), max(load) FILTER (t >= $until - 20)) AS load
    FROM (SELECT *, tx_kib * 8.192 / nullif(interval_ms, 0) / rate_mbit_per_s AS load FROM switch_port)
    JOIN uplinks USING (switch, port)
    GROUP BY leaf, port
),
compared AS (
    SELECT
        *,
        greatest(own_best, median(gbit) OVER alike) AS usual_gbit, quantile_disc(load, 0.5) OVER alike AS usual_load,
        quantile_disc(waits, 0.5) OVER alike AS usual_waits
    FROM ports
    WINDOW alike AS (PARTITION BY leaf)
),
told AS (
    SELECT leaf, port, spine, CASE
        WHEN gbit = 0 AND own_best > 0 THEN 'its link went down'
        WHEN gbit > 0 AND gbit <= 0.75 * usual_gbit THEN format('it ran at {:.0f} of {:.0f} Gbit/s', gbit, usual_gbit)
        WHEN errors >= 10 THEN format('it had {:,} link errors', errors::BIGINT)
        WHEN load >= 0.7 AND usual_load <= load - 0.25 THEN format('it alone was {:.0f}% full', load * 100)
        WHEN load >= 0.5 AND waits >= greatest(10 * usual_waits, 10000) THEN 'it alone held traffic back'
    END AS story
    FROM compared
)
SELECT leaf, leaf || '/' || min(port) AS uplink, min(spine) AS spine, min(story) AS story
FROM told
WHERE story IS NOT NULL
GROUP BY leaf
HAVING count(*) = 1
ORDER BY leaf
