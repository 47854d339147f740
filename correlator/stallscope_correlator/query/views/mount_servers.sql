-- Which server each node has mounted each file system from, and between which times it was seen to.
SELECT node, file_system, fs_type, server, min(time) AS first_time, max(time) AS last_time
FROM mount
GROUP BY ALL
