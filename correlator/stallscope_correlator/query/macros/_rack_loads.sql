-- Each rack's draw while all of its feeds answer, with what they can carry together and without the largest side.
CREATE OR REPLACE MACRO _rack_loads(since, until, step) AS TABLE
WITH sides AS (
    SELECT
        time, rack, side, max(rack_feeds) AS expected, count(power_w) AS answered, count(rated_w) AS rated,
        sum(power_w) AS draw_w, sum(rated_w) AS side_w
    FROM _feed_loads(since, until, step)
    WHERE rack IS NOT NULL
    GROUP BY time, rack, side
)
SELECT
    time, rack, sum(draw_w) AS power_w, if(sum(rated) = max(expected), sum(side_w), NULL) AS rated_w,
    nullif(rated_w - max(side_w), 0) AS failover_w
FROM sides
GROUP BY time, rack
HAVING sum(answered) = max(expected)
