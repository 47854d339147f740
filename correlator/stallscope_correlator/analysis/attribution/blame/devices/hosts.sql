-- Each job's tasks on each of its nodes.

SELECT
    node, 'node' AS kind, node AS part, NULL::VARCHAR[] AS via, job AS holder,
    avg(greatest(share(c.cpu_pressure_ms, c.interval_ms), share(longest_runqueue_ms, p.interval_ms))) AS short_of_cpu,
    avg(share(helper_cpu_ms, p.interval_ms)) AS loader_cores,
    avg(coalesce(share(c.memory_pressure_ms, c.interval_ms), waiting_for_memory)) AS short_of_memory,
    avg(coalesce(share(c.io_pressure_ms, c.interval_ms), 0) + coalesce(waiting_for_storage, blocked, 0)) AS waiting_for_io
FROM job_workloads
LEFT JOIN cgroup AS c USING (node, workload, t)
LEFT JOIN tasks AS p USING (node, workload, t)
WHERE t >= $since AND t < $until
GROUP BY node, job
ORDER BY node, part, holder
