-- The nodes among `wanted` whose GPUs have all appeared under another name since the node last reported.
--: tables = ["gpu_info", "gpu_seen"]
WITH seen AS (
    SELECT node, gpu, seconds(min(first_time)) AS first, seconds(max(time)) AS last
    FROM (SELECT node, gpu, first_time, time FROM gpu_seen UNION ALL SELECT node, gpu, time, time FROM gpu_info)
    GROUP BY ALL
)
SELECT old.node
FROM seen AS old JOIN wanted USING (node)
LEFT JOIN seen AS new ON new.gpu = old.gpu AND new.node <> old.node AND new.first >= old.last
WHERE old.last >= last_seen - 180
GROUP BY old.node
HAVING bool_and(new.node IS NOT NULL)
