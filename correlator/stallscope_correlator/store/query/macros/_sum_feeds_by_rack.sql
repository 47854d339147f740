-- From a relation of `_feed_loads`: each rack's draw while all of its feeds answer, with what they can carry together
-- and without the largest side.
CREATE OR REPLACE MACRO _sum_feeds_by_rack(relation) AS TABLE
WITH sides AS (
    SELECT
        time, rack, side, max(rack_feeds) AS expected, count(power_w) AS answered, count(rated_w) AS rated,
        sum(power_w) AS draw_w, sum(rated_w) AS side_w
    FROM query_table(relation)
    WHERE rack IS NOT NULL
    GROUP BY time, rack, side
),
racks AS (SELECT part AS rack, arg_max(rated_w, start_time) AS own_w FROM parts WHERE kind = 'rack' GROUP BY part)
SELECT
    time, rack, sum(draw_w) AS power_w, least(if(sum(rated) = max(expected), sum(side_w), NULL), min(own_w)) AS rated_w,
    if(sum(rated) = max(expected) AND count(*) > 1, least(sum(side_w) - max(side_w), min(own_w)), NULL) AS failover_w
FROM sides LEFT JOIN racks USING (rack)
GROUP BY time, rack
HAVING sum(answered) = max(expected)
