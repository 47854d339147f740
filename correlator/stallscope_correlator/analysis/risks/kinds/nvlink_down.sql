-- A GPU with fewer active NVLinks than it had, or than a like GPU of its node has. Unconnected links are no fault.
--: tables = ["gpu_counters"]
--: owner = "hardware"
--: healthy_minutes = 10
--: bad_minutes = 3

WITH links AS (
    SELECT
        t, gpu, node, nvlinks_up,
        greatest(
            nvlinks_up + nvlinks_lost,
            -- A card without a bridge has no active link, whatever the others have.
            if(nvlinks_up > 0, max(nvlinks_up) OVER (PARTITION BY node, nvlinks, minute_end(t)), 0)
        ) AS expected
    FROM gpu_counters
    WHERE nvlinks_up IS NOT NULL
)
SELECT
    t, 'gpu' AS part_kind, gpu AS part, node, NULL::VARCHAR AS device,
    CASE WHEN nvlinks_up < expected THEN finding(
        if(nvlinks_up = 0, 'critical', 'warning'), 'a GPU of ' || node || ' has NVLinks down',
        ['active NVLinks: ' || nvlinks_up || ' (normal ' || expected || ')']
    ) END AS finding
FROM links
WHERE expected > 0
