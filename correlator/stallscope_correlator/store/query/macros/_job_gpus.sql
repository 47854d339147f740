-- A job's GPUs in a range: all of a node that it held whole, and elsewhere those that its processes were seen on.
CREATE OR REPLACE MACRO _job_gpus(id, since, until) AS TABLE
WITH held AS (FROM _job_nodes(id, since, until)),
seen AS (
    SELECT DISTINCT node, gpu, workload FROM gpu_holder_over(since, until, INTERVAL 1 HOUR) SEMI JOIN held USING (node)
    UNION
    -- Prometheus knows no processes, and its history has no rows here.
    SELECT node, gpu, NULL FROM _files_job_gpus(0, _ms(until) // 1000) WHERE job = id AND settled < 0
)
SELECT node, gpu, first_time, last_time
FROM seen JOIN held USING (node)
GROUP BY node, gpu, first_time, last_time, granted
QUALIFY count(*) OVER (PARTITION BY node) <= granted OR bool_or(list_contains(cgroup_names, _cgroup_name(node, workload)))
