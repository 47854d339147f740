-- Each rack's simultaneous draw: from its feeds' meters while all of them answer, else from its servers' own.
-- A rack that was never read has one row, without a time.
CREATE OR REPLACE MACRO rack_power(since, until, step) AS TABLE
WITH rated AS (
    -- As at the end of the range or, for a part that was not yet known then, as first known.
    SELECT kind, part, max(rated_w) AS rated_w
    FROM (
        SELECT *, greatest(until::TIMESTAMPTZ - INTERVAL 1 SECOND, min(start_time) OVER (PARTITION BY kind, part)) AS moment
        FROM parts
    )
    WHERE start_time <= moment AND coalesce(end_time > moment, true)
    GROUP BY ALL
),
servers AS NOT MATERIALIZED (
    SELECT coalesce(host, target) AS name, _slot(time, resolution_s) AS slot, power_w, resolution_s
    FROM node_power_over(since, until, step)
),
hosts AS (SELECT name, short_name(name) AS host, max(resolution_s) AS slot_s FROM servers GROUP BY name),
circuits AS (
    SELECT
        target, kind, circuit, _slot(time, resolution_s) AS slot,
        avg(power_w) AS power_w, max(rated_w) AS rated_w, max(resolution_s) AS slot_s
    FROM circuit_over(since, until, step)
    GROUP BY ALL
),
members AS (
    SELECT host, coalesce(min(part), '') AS rack
    FROM (
        SELECT host, part FROM _wired('rack', until::TIMESTAMPTZ - INTERVAL 1 SECOND) UNION ALL SELECT host, NULL FROM hosts
    )
    GROUP BY host
),
-- A feed that serves several racks says nothing about any one of them.
feeds AS (
    SELECT part, min(rack) AS rack, coalesce(min(via), part) AS side, count(DISTINCT rack) = 1 AS is_own
    FROM _wired('feed', until::TIMESTAMPTZ - INTERVAL 1 SECOND) JOIN members USING (host)
    GROUP BY part
),
meters AS MATERIALIZED (
    SELECT part, rack, slot, power_w, rated_w
    FROM (
        SELECT target AS part, slot, if(count(power_w) = count(*), sum(power_w), NULL) AS power_w, sum(rated_w) AS rated_w
        FROM circuits WHERE kind = 'feed' GROUP BY ALL
    )
    JOIN feeds USING (part)
    UNION ALL
    SELECT part, rack, slot, max(power_w), max(rated_w) FROM circuits JOIN feeds ON part = target || '/' || circuit GROUP BY ALL
),
sides AS (
    SELECT rack, side, count(*) AS feeds, if(count(watts) = count(*), sum(watts), NULL) AS side_w
    FROM (
        SELECT rack, side, coalesce(max(rated.rated_w), max(meters.rated_w)) AS watts
        FROM feeds LEFT JOIN rated ON (kind, rated.part) = ('feed', feeds.part)
        LEFT JOIN (SELECT part, max(rated_w) AS rated_w FROM meters GROUP BY part) AS meters ON meters.part = feeds.part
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
by_feeds AS (
    SELECT rack, slot, power_w, nodes AS nodes_read, 1 AS basis
    FROM (SELECT rack, slot, sum(power_w) AS power_w, count(power_w) AS feeds FROM meters GROUP BY ALL) JOIN racks USING (rack, feeds)
),
-- Servers far outnumber feeds, so they are left out early where the feeds answered throughout.
always_fed AS (
    SELECT rack FROM by_feeds GROUP BY rack
    HAVING count(*) = (SELECT count(*) FROM (SELECT slot FROM by_feeds UNION SELECT slot FROM servers))
),
placed AS MATERIALIZED (SELECT name, host, rack FROM hosts JOIN members USING (host) ANTI JOIN always_fed USING (rack)),
by_servers AS (
    SELECT rack, slot, avg(power_w) * max(nodes), count(*), if(count(*) = max(nodes), 2, 3)
    FROM (
        SELECT rack, host, slot, avg(power_w) AS power_w
        FROM servers JOIN placed USING (name)
        WHERE power_w IS NOT NULL AND (rack, slot) NOT IN (SELECT (rack, slot) FROM by_feeds)
        GROUP BY ALL
    )
    JOIN racks USING (rack)
    GROUP BY rack, slot
)
SELECT
    slot AS time, nullif(rack, '') AS rack, power_w, limit_w, failover_w, nodes, coalesce(nodes_read, 0) AS nodes_metered,
    ['metered by feeds', 'metered by BMCs', 'estimated'][basis] AS basis,
    greatest(60, (SELECT max(slot_s) FROM hosts), (SELECT max(slot_s) FROM circuits)) AS resolution_s
FROM racks LEFT JOIN (FROM by_feeds UNION ALL FROM by_servers) USING (rack)
