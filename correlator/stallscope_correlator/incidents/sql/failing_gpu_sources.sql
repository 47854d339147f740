-- The nodes on which a source of GPU readings fails, and none works.
--: tables = ["source_health"]
WITH sources AS (
    SELECT node, source, status, detail, seconds(time) AS t
    FROM source_health
    WHERE source IN ('nvidia', 'dcgm', 'amd', 'amd_smi', 'amd_exporter') AND t >= $since
),
last_good AS (SELECT node, max(t) AS good FROM sources WHERE status IN ('ok', 'limited') GROUP BY node)
SELECT node, min(t) AS since, arg_max(concat_ws(': ', source, detail), t) AS reason
FROM sources LEFT JOIN last_good USING (node)
WHERE status = 'failing' AND t > coalesce(good, 0)
GROUP BY node
