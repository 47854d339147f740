-- The latest status of each source on each node.
SELECT
    node, source,
    arg_max(status, time) AS status,
    arg_max_null(detail, time) AS detail,
    max(time) AS last_seen_time,
    max(time) FILTER (status IN ('ok', 'limited')) AS last_good_time
FROM (FROM _files_source_health_seen(0, 2**37) UNION ALL BY NAME FROM _pending_source_health())
GROUP BY node, source
