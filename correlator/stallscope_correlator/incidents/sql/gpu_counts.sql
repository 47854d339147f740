-- How many GPUs each of some nodes had when it last reported.
--: tables = ["gpu_info", "gpu_seen"]
SELECT node, count(DISTINCT gpu) AS gpus
FROM (SELECT node, gpu, time FROM gpu_seen UNION ALL SELECT node, gpu, time FROM gpu_info)
JOIN wanted USING (node)
WHERE seconds(time) >= last_seen - 180
GROUP BY node
