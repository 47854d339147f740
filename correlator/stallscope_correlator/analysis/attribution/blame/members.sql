-- The rows of `devices` under each part. The order of `$kinds` is kept.

WITH wired AS (
    SELECT short_name(node) AS host, kind, part, via
    FROM wiring
    WHERE list_contains($kinds, kind) AND epoch(start_time) < $until AND coalesce(epoch(end_time) >= $until, true)
),
named AS (SELECT device, via, short_name(node) AS host FROM devices)
SELECT kind, part, list(DISTINCT device) AS devices
FROM named JOIN wired USING (host)
WHERE named.via IS NULL OR wired.via IS NULL OR list_contains(named.via, wired.via)
GROUP BY kind, part
ORDER BY list_position($kinds, kind), part
