-- The topology's power feeds. One that serves several racks has no rack, since its meter cannot be split.
CREATE OR REPLACE MACRO _feeds(moment) AS TABLE
WITH served AS (
    SELECT feed.part, if(count(DISTINCT home.part) = 1, min(home.part), NULL) AS rack, coalesce(min(feed.via), feed.part) AS side
    FROM _wired('feed', moment) AS feed LEFT JOIN _wired('rack', moment) AS home USING (host)
    GROUP BY feed.part
),
rated AS (
    SELECT part, arg_max(rated_w, (start_time <= moment::TIMESTAMPTZ, start_time)) AS rated_w
    FROM parts WHERE kind = 'feed' GROUP BY part
)
SELECT *, count(*) OVER (PARTITION BY rack) AS rack_feeds FROM served LEFT JOIN rated USING (part)
