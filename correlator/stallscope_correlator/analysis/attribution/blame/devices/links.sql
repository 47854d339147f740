-- Each node that talks TCP.

SELECT
    node, 'node' AS kind, node AS part, NULL::VARCHAR[] AS via, NULL::VARCHAR AS holder,
    sum(retransmits) / nullif(sum(segments_out), 0) AS retransmitting
FROM tcp
WHERE t >= $since AND t < $until
GROUP BY node
HAVING avg(segments_out) >= 100 OR sum(timeouts) > 0
ORDER BY node, part
