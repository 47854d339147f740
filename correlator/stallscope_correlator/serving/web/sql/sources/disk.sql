-- The plotted measures of local disks.
SELECT time, resolution_s, node AS device, blamed, max(queue_ms / nullif(interval_ms, 0)) AS disk_queue
FROM {disk} JOIN members USING (node)
GROUP BY time, resolution_s, node, blamed
