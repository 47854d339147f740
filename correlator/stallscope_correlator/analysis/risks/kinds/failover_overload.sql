-- A rack in which a feed would overload if another side failed. A feed's nodes are taken to draw on it equally.
--: tables = ["circuit", "parts", "wiring"]
--: owner = "facilities"
--: healthy_minutes = 30

WITH circuits AS (
    SELECT
        minute_end(t) AS t, target, kind, circuit, avg(power_w) AS w, nullif(max(rated_w), 0) AS own_w,
        -- How many times its present draw it is built for.
        nullif(max(rated_ma), 0) / nullif(avg(current_ma), 0) AS headroom
    FROM circuit
    WHERE kind <> 'outlet'
    GROUP BY ALL
),
meters AS (
    SELECT t, target || '/' || circuit AS feed, max(w) AS w, max(own_w) AS own_w, min(headroom) AS headroom
    FROM circuits GROUP BY ALL
    UNION ALL
    SELECT
        t, target, coalesce(sum(w) FILTER (kind = 'feed'), sum(w) FILTER (kind = 'phase')),
        sum(own_w) FILTER (kind = 'feed'), min(headroom)
    FROM circuits GROUP BY ALL
),
cords AS (
    SELECT node, part AS feed, via AS side, count(*) OVER (PARTITION BY part) AS nodes
    FROM (SELECT DISTINCT node, part, via FROM wiring WHERE kind = 'feed' AND via IS NOT NULL)
),
stated AS (
    SELECT part AS feed, max(rated_w) AS stated_w, max(parents[1]) AS stands_in
    FROM parts WHERE kind = 'feed' GROUP BY part
),
-- The share of a failed feed's draw that each other feed would take over.
handovers AS (
    SELECT side, failed, feed, sum(share) AS share
    FROM (
        SELECT
            node, lost.side, lost.feed AS failed, kept.feed,
            1 / lost.nodes / count(*) OVER (PARTITION BY node, lost.feed) AS share
        FROM cords AS lost JOIN cords AS kept USING (node)
        WHERE lost.side <> kept.side
    )
    GROUP BY ALL
),
racks AS (
    SELECT feed, min(part) AS rack FROM wiring JOIN cords USING (node) WHERE kind = 'rack' GROUP BY feed
),
failures AS (
    SELECT
        minutes.t, coalesce(stands_in, rack, handovers.feed) AS rack, side, handovers.feed, kept.w AS now_w,
        coalesce(stated_w, kept.own_w, nullif(kept.w * kept.headroom, 0)) AS rating_w,
        if(count(lost.w) = count(*), kept.w + sum(lost.w * share), NULL) AS then_w
    FROM (SELECT DISTINCT t FROM circuits) AS minutes CROSS JOIN handovers
    LEFT JOIN stated USING (feed)
    LEFT JOIN racks USING (feed)
    LEFT JOIN meters AS kept ON kept.t = minutes.t AND kept.feed = handovers.feed
    LEFT JOIN meters AS lost ON lost.t = minutes.t AND lost.feed = failed
    GROUP BY minutes.t, stands_in, racks.rack, side, handovers.feed, kept.w, stated_w, kept.own_w, kept.headroom
)
SELECT
    t, 'rack' AS part_kind, rack AS part, NULL::VARCHAR AS node, NULL::VARCHAR AS device,
    CASE WHEN then_w > rating_w THEN finding(
        if(then_w > 1.25 * rating_w, 'critical', 'warning'),
        'rack ' || rack || ' would overload ' || feed || ' if feed ' || side || ' failed',
        [
            feed || ' would carry ' || kilowatts(then_w) || ' (limit ' || kilowatts(rating_w) || ')',
            'it now carries ' || kilowatts(now_w)
        ]
    ) END AS finding
FROM failures
WINDOW by_rack AS (PARTITION BY t, rack)
QUALIFY row_number() OVER (by_rack ORDER BY then_w / rating_w DESC NULLS LAST, side) = 1
    AND (then_w > rating_w OR bool_and(coalesce(then_w < 0.95 * rating_w, false)) OVER by_rack)
