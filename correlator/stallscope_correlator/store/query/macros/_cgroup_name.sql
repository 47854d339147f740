-- The scheduler's name for a cgroup's workload, or else the job id that is given to its processes.
CREATE OR REPLACE MACRO _cgroup_name(node, workload) AS coalesce(
    nullif(regexp_extract(workload, '/job_(\d+)$', 1), ''),
    nullif(regexp_extract(workload, 'slurm[^/]*/(s[0-9A-Z]{13})$', 1), ''),
    'pod-' || replace(nullif(regexp_extract(workload, 'pod([0-9a-f]{8}[-_0-9a-f]{24,28})[^/]*$', 1), ''), '_', '-'),
    'container-' || nullif(regexp_extract(workload, '([0-9a-f]{12})[0-9a-f]{52}[^/]*$', 1), ''),
    node || ':' || regexp_replace(workload, '^pid:', '')
)
