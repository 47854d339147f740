-- A file system that is full, or soon will be.
-- Free space must fall in both halves of the last 20 minutes, so that one big write does not count.
--: tables = ["mount_space"]
--: owner = "storage"
--: healthy_minutes = 15
--: bad_minutes = 3
--: lookback_s = 1200

WITH minutes AS (
    SELECT
        minute_end(t) AS t, file_system,
        -- Every client of a shared file system reports the same space.
        if(regexp_matches(fs_type, '^(nfs|lustre|gpfs|beegfs|wekafs|ceph|cifs|smb|panfs|fuse\.)'), NULL, node) AS node,
        min(available_mib / size_mib) AS free, max(size_mib) AS size_mib, min(inodes_available / inodes) AS free_inodes
    FROM mount_space
    WHERE size_mib > 0 AND available_mib IS NOT NULL
    GROUP BY ALL
),
trends AS (
    SELECT
        *,
        first(free) OVER (by_time RANGE BETWEEN 1200 PRECEDING AND 1080 PRECEDING) AS earliest,
        first(free) OVER (by_time RANGE BETWEEN 600 PRECEDING AND 480 PRECEDING) AS halfway,
        greatest(least(earliest - halfway, halfway - free), 0) / 10 AS fall_per_minute,
        if(earliest IS NOT NULL AND fall_per_minute > 0, free / fall_per_minute, NULL) AS minutes_left
    FROM minutes
    WINDOW by_time AS (PARTITION BY file_system, node ORDER BY t)
)
SELECT
    t, if(node IS NULL, 'mount', 'node') AS part_kind, coalesce(node, file_system) AS part, node,
    if(node IS NULL, NULL, file_system) AS device,
    CASE WHEN least(free, free_inodes) < 0.01 OR (free < 0.25 AND minutes_left < 360) THEN finding(
        if(least(free, free_inodes) < 0.01 OR minutes_left < 60, 'critical', 'warning'),
        concat_ws(' of ', file_system, node) || if(least(free, free_inodes) < 0.01, ' is full', ' is filling up'),
        [
            format('free: {:,.0f} GiB, {:.1f}% (limit 1%)', free * size_mib / 1024, 100 * free),
            format('full in {:.0f} minutes at this rate (limit 360)', minutes_left),
            format('free inodes: {:.1f}% (limit 1%)', 100 * free_inodes)
        ]
    ) END AS finding
FROM trends
WHERE finding IS NOT NULL OR (least(free, free_inodes) >= 0.02 AND (free >= 0.25 OR coalesce(minutes_left, 720) >= 720))
