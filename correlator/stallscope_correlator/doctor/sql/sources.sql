-- The sources that are still asked, with the nodes on which they fare alike.
SELECT source, status, list(node) AS nodes, mode(detail ORDER BY node) AS detail, count(DISTINCT detail) AS details
FROM sources
WHERE last_seen_time >= to_timestamp({since}) AND status != 'absent'
GROUP BY source, status
ORDER BY source, status
