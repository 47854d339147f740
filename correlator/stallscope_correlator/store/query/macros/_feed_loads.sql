-- Each feed's draw and rating. It has a rack and a side only if the topology gives it to that one rack.
CREATE OR REPLACE MACRO _feed_loads(since, until, step) AS TABLE
WITH circuits AS (FROM circuit_over(since, until, step)),
feeds AS MATERIALIZED (FROM _feeds(until)),
meters AS (
    SELECT
        time, target AS feed, if(count(power_w) = count(*), sum(power_w), NULL) AS power_w, sum(power_w_max) AS peak_w,
        sum(rated_w) AS own_rating_w
    FROM circuits WHERE kind = 'feed' GROUP BY time, target
    UNION ALL
    SELECT time, target || '/' || circuit AS feed, max(power_w), max(power_w_max), max(rated_w)
    FROM circuits WHERE feed IN (SELECT part FROM feeds) GROUP BY ALL
)
SELECT time, feed, rack, side, rack_feeds, power_w, peak_w, nullif(coalesce(rated_w, own_rating_w), 0) AS rated_w
FROM meters LEFT JOIN feeds ON part = feed
