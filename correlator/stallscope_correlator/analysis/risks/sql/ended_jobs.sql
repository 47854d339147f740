-- Awaited workloads that have left their node: for half a minute it has read its GPUs without them.
--: tables = ["gpu_holder"]
SELECT kind, part, node, device, coalesce(max(t) FILTER (workload = device), min(t)) AS left_at
FROM awaited JOIN gpu_holder USING (node)
GROUP BY kind, part, node, device
HAVING max(t) - left_at >= 30
