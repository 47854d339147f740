-- Which server each node has mounted each file system from, and between which times, to the hour.
WITH seen AS (
    SELECT node, file_system, fs_type, server, time, time + INTERVAL 1 HOUR AS until FROM _files_mount_hours(0, 2**37)
    UNION ALL
    SELECT node, file_system, fs_type, server, time, time FROM _pending_mount()
)
SELECT node, file_system, fs_type, server, min(time) AS first_time, max(until) AS last_time FROM seen GROUP BY ALL
