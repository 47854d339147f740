-- Where it is known which mounts jobs use, the idle others are left out, unless they are a culprit's peers.
WITH used AS (
    SELECT DISTINCT node, file_system
    FROM {job_mount} JOIN members USING (node)
)
SELECT
    time, resolution_s, hash(node, file_system) AS device,
    CASE $kind WHEN 'mount' THEN file_system = $part WHEN 'server' THEN server = $part ELSE blamed END AS blamed,
    wait_ms / nullif(operations, 0) AS mount_latency,
    (read_kib + written_kib) / 1.024 / nullif(interval_ms, 0) AS mount_traffic,
    hung * 100 AS mount_hung
FROM {mount} JOIN members USING (node)
WHERE $kind IN ('mount', 'server') OR node NOT IN (SELECT node FROM used)
    OR hash(node, file_system) IN (SELECT hash(node, file_system) FROM used)
