-- Each rack's simultaneous draw: from its feeds' meters while all of them answer, else from its servers' own.
WITH wired AS (
    $wiring
),
rated AS (
    SELECT kind, part, max(rated_w) AS rated_w FROM ($parts) GROUP BY ALL
),
servers AS (
    SELECT
        short_name(coalesce(host, target)) AS host, $slot AS slot, avg(power_w) AS power_w, max(resolution_s) AS slot_s
    FROM node_power_over($since, $until, $resolution)
    GROUP BY ALL
),
circuits AS (
    SELECT
        target, kind, circuit, $slot AS slot,
        avg(power_w) AS power_w, max(rated_w) AS rated_w, max(resolution_s) AS slot_s
    FROM circuit_over($since, $until, $resolution)
    GROUP BY ALL
),
meters AS (
    SELECT target AS part, slot, if(count(power_w) = count(*), sum(power_w), NULL) AS power_w, sum(rated_w) AS rated_w
    FROM circuits WHERE kind = 'feed' GROUP BY ALL
    UNION ALL
    SELECT target || '/' || circuit, slot, max(power_w), max(rated_w) FROM circuits GROUP BY ALL
),
members AS (
    SELECT host, coalesce(min(part), '') AS rack
    FROM (SELECT short_name(node) AS host, part FROM wired WHERE kind = 'rack' UNION ALL SELECT host, NULL FROM servers)
    GROUP BY host
),
-- A feed that serves several racks says nothing about any one of them.
feeds AS (
    SELECT part, min(rack) AS rack, coalesce(min(via), part) AS side, count(DISTINCT rack) = 1 AS is_own
    FROM wired JOIN members ON host = short_name(node)
    WHERE kind = 'feed'
    GROUP BY part
),
sides AS (
    SELECT rack, side, count(*) AS feeds, if(count(watts) = count(*), sum(watts), NULL) AS side_w
    FROM (
        SELECT rack, side, coalesce(max(rated.rated_w), max(meters.rated_w)) AS watts
        FROM feeds LEFT JOIN rated ON (kind, rated.part) = ('feed', feeds.part)
        LEFT JOIN meters ON meters.part = feeds.part
        WHERE rack NOT IN (SELECT rack FROM feeds WHERE NOT is_own)
        GROUP BY rack, side, feeds.part
    )
    GROUP BY ALL
),
racks AS (
    SELECT
        rack, max(nodes) AS nodes, sum(feeds) AS feeds,
        least(max(rated_w), if(count(side_w) = count(*), sum(side_w), NULL)) AS limit_w,
        if(count(side_w) = count(*) AND count(*) > 1, least(sum(side_w) - max(side_w), limit_w), NULL) AS failover_w
    FROM (SELECT rack, count(*) AS nodes FROM members GROUP BY rack)
    LEFT JOIN sides USING (rack) LEFT JOIN rated ON (kind, part) = ('rack', rack)
    GROUP BY rack
),
draws AS (
    SELECT rack, slot, sum(power_w) AS power_w, max(nodes) AS nodes_read, 1 AS basis
    FROM meters JOIN feeds USING (part) JOIN racks USING (rack)
    GROUP BY rack, slot
    HAVING count(power_w) = max(racks.feeds)
    UNION ALL
    SELECT rack, slot, avg(power_w) * max(nodes), count(power_w), if(count(power_w) = max(nodes), 2, 3)
    FROM servers JOIN members USING (host) JOIN racks USING (rack)
    GROUP BY rack, slot
    HAVING count(power_w) > 0
),
periods AS ($periods),
loads AS (
    SELECT
        period, rack, count(*) AS slots, avg(power_w) AS mean_w, quantile_cont(power_w, 0.99) AS p99_w,
        max(power_w) AS peak_w,
        arg_max(nodes_read, (power_w, slot)) AS nodes_read, arg_max(basis, (power_w, slot)) AS basis
    FROM (FROM draws QUALIFY basis = min(basis) OVER (PARTITION BY rack, slot))
    ASOF JOIN periods ON greatest(slot, $since) >= period
    GROUP BY ALL
),
throttled AS (
    SELECT
        period, rack, sum(power_cap_ms) / 3.6e6 AS capped, sum(power_brake_ms) / 3.6e6 AS braked,
        sum(greatest(software_thermal_ms, hardware_thermal_ms)) / 3.6e6 AS too_hot
    FROM gpu_counters_over($since, $until, $counters_resolution) AS counters
    JOIN members ON host = short_name(node) ASOF JOIN periods ON greatest(counters.time, $since) >= period
    GROUP BY ALL
),
read AS (SELECT greatest(60, (SELECT max(slot_s) FROM servers), (SELECT max(slot_s) FROM circuits)) AS slot_s)
SELECT
    $by,
    nodes, coalesce(nodes_read, 0) AS nodes_metered,
    ['metered by feeds', 'metered by BMCs', 'estimated'][basis] AS basis,
    mean_w / 1000 AS mean_kw, p99_w / 1000 AS p99_kw, peak_w / 1000 AS peak_kw,
    limit_w / 1000 AS limit_kw, failover_w / 1000 AS feed_failed_limit_kw,
    (limit_w - mean_w) / 1000 AS normal_headroom_kw,
    (limit_w - peak_w) / 1000 AS peak_headroom_kw,
    (failover_w - peak_w) / 1000 AS feed_failed_headroom_kw,
    floor((coalesce(failover_w, limit_w) - peak_w) / nullif(peak_w / nodes, 0))::BIGINT AS more_nodes,
    capped AS capped_gpu_hours, braked AS braked_gpu_hours, too_hot AS heat_throttled_gpu_hours,
    slot_s AS resolution_s,
    least(100, 100 * coalesce(slots, 0) * slot_s / (epoch(period_end) - epoch(period))) AS coverage_pct
FROM (
    SELECT * REPLACE (nullif(rack, '') AS rack)
    FROM racks CROSS JOIN periods LEFT JOIN loads USING (period, rack) LEFT JOIN throttled USING (period, rack)
), read
ORDER BY $period, more_nodes, peak_kw DESC, $by
