-- Each rack's simultaneous draw against its limits.
WITH periods AS ($periods),
racks AS (SELECT DISTINCT coalesce(rack, '') AS rack, nodes, limit_w, failover_w, resolution_s FROM ($rack_power)),
loads AS (
    SELECT
        period, coalesce(rack, '') AS rack, count(*) AS slots, avg(power_w) AS mean_w, quantile_cont(power_w, 0.99) AS p99_w,
        max(power_w) AS peak_w,
        arg_max(nodes_metered, (power_w, time)) AS nodes_read, arg_max(basis, (power_w, time)) AS basis
    FROM (FROM ($rack_power) WHERE time IS NOT NULL) ASOF JOIN periods ON greatest(time, $since) >= period
    GROUP BY ALL
),
throttled AS (
    SELECT period, coalesce(rack, '') AS rack, sum(COLUMNS('^(capped|braked|too_hot)$$'))
    FROM ($throttled) ASOF JOIN periods ON time >= period
    GROUP BY ALL
)
SELECT
    $by,
    nodes, coalesce(nodes_read, 0) AS nodes_metered, basis,
    mean_w / 1000 AS mean_kw, p99_w / 1000 AS p99_kw, peak_w / 1000 AS peak_kw,
    limit_w / 1000 AS limit_kw, failover_w / 1000 AS feed_failed_limit_kw,
    (limit_w - mean_w) / 1000 AS normal_headroom_kw,
    (limit_w - peak_w) / 1000 AS peak_headroom_kw,
    (failover_w - peak_w) / 1000 AS feed_failed_headroom_kw,
    floor((coalesce(failover_w, limit_w) - peak_w) / nullif(peak_w / nodes, 0))::BIGINT AS more_nodes,
    capped AS capped_gpu_hours, braked AS braked_gpu_hours, too_hot AS heat_throttled_gpu_hours,
    resolution_s,
    least(100, 100 * coalesce(slots, 0) * resolution_s / (epoch(period_end) - epoch(period))) AS coverage_pct
FROM (
    SELECT * REPLACE (nullif(rack, '') AS rack)
    FROM racks CROSS JOIN periods LEFT JOIN loads USING (period, rack) LEFT JOIN throttled USING (period, rack)
)
ORDER BY $period, more_nodes, peak_kw DESC, $by
