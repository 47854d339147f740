-- The plotted measures of the jobs' connections to object stores.
SELECT
    time, resolution_s, hash(node, workload, endpoint) AS device,
    if($kind = 'endpoint', endpoint = $part, blamed) AS blamed, waiting AS store_requests
FROM {job_endpoint} JOIN members USING (node)
WHERE _cgroup_name(node, workload) IN (FROM workloads)
