-- The active sources, with their nodes grouped by status and reason. A device's source is called KIND/DEVICE.
SELECT
    split_part(source, '/', 1) AS kind, status, list(DISTINCT node) AS nodes, count(DISTINCT source) AS devices,
    min({{'source': source, 'node': node, 'detail': detail}}) AS first, count(DISTINCT detail) AS details
FROM sources
WHERE last_seen_time >= to_timestamp({since}) AND status != 'absent'
GROUP BY kind, status
ORDER BY kind, status
