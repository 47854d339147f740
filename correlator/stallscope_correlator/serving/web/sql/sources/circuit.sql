-- The plotted measures of power feeds.
WITH feeds AS (SELECT part, bool_or(blamed) AS blamed FROM wired WHERE kind = 'feed' GROUP BY part),
polls AS (
    SELECT *, unnest([if(kind = 'feed', target, NULL), target || '/' || circuit]) AS part
    FROM {circuit}
)
SELECT time, resolution_s, hash(target, kind, circuit) AS device, blamed, power_w / 1000 AS feed_power
FROM polls JOIN feeds USING (part)
