-- Each leaf's one uplink that is worse than its others. UFM names a switch by its GUID.

WITH uplinks AS (
    SELECT DISTINCT part AS leaf, switch, port
    FROM parts, unnest([part, guid]) AS names(switch), unnest(uplink_ports) AS numbers(port)
    WHERE kind = 'leaf' AND epoch(start_time) < $until AND coalesce(epoch(end_time) >= $until, true)
),
ports AS (
    SELECT
        leaf, port,
        arg_max(coalesce(rate_mbit_per_s, 0) * up, t) / 1000 AS gbit, max(rate_mbit_per_s * up) / 1000 AS own_best,
        sum(link_errors) FILTER (t >= $until - 40) AS errors,
        arg_max(mib_per_s(tx_kib, interval_ms) * 8.388608 / rate_mbit_per_s, t) AS load
    FROM switch_port JOIN uplinks USING (switch, port)
    WHERE t >= $until - getvariable('memory_s') AND t < $until
    GROUP BY leaf, port
),
compared AS (
    SELECT
        *,
        greatest(own_best, median(gbit) OVER alike) AS usual_gbit, quantile_disc(load, 0.5) OVER alike AS usual_load
    FROM ports
    WINDOW alike AS (PARTITION BY leaf)
),
told AS (
    SELECT leaf, port, CASE
        WHEN gbit = 0 AND own_best > 0 THEN 'its link went down'
        WHEN gbit > 0 AND gbit <= 0.75 * usual_gbit THEN format('it ran at {:.0f} of {:.0f} Gbit/s', gbit, usual_gbit)
        WHEN errors >= 10 THEN format('it had {:,} link errors', errors::BIGINT)
        WHEN load >= 0.8 AND usual_load <= load / 2 THEN format('it alone was {:.0f}% full', load * 100)
    END AS story
    FROM compared
)
SELECT leaf, leaf || '/' || min(port) AS uplink, min(story) AS story
FROM told
WHERE story IS NOT NULL
GROUP BY leaf
HAVING count(*) = 1
ORDER BY leaf
