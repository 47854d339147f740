-- The schedulers' grants on the nodes that report, under the agents' names for those nodes.
-- In all of these steps, `job` names one attempt: see `attempt_key`.

CREATE OR REPLACE TEMP TABLE seats AS
WITH reporting AS (SELECT node, short_name(node) AS host FROM (SELECT DISTINCT node FROM seen)),
numbered AS (
    -- Slurm counts device files, which need not be in NVML's order.
    SELECT node, list(gpu ORDER BY minor, pci_address, gpu) AS in_slurms_order
    FROM (SELECT DISTINCT ON (gpu) node, gpu, minor, pci_address FROM gpu_info ORDER BY gpu, t DESC)
    GROUP BY node
),
granted AS (
    SELECT
        grants.*, short_name(node) AS host, jobs.gpus AS job_gpus, kind, epoch(grants.start_time)::BIGINT AS since,
        -- Nobody will report the end of a job that was imported while it ran.
        epoch(coalesce(
            grants.end_time, if(cluster IN (SELECT cluster FROM clusters), NULL, seen_time + INTERVAL 1 HOUR)
        ))::BIGINT AS ended
    FROM grants LEFT JOIN jobs USING (cluster, job, attempt)
    WHERE grants.gpus > 0 AND since < getvariable('until') + getvariable('handover_s')
        AND (ended IS NULL OR ended > getvariable('read_from') - getvariable('handover_s'))
)
SELECT
    row_number() OVER (ORDER BY reporting.node, since, cluster, granted.job, attempt, pod) AS seat,
    reporting.node, granted.node AS granted_node,
    attempt_key(cluster, granted.job, attempt) AS job,
    [granted.job, workload] AS cgroup_names,
    since, coalesce(ended, getvariable('until') + getvariable('handover_s')) AS until,
    -- A card's counters say nothing about a share of it, so shares are left to be booked as unmeasured.
    if(granted.gpus = round(granted.gpus), granted.gpus, 0)::INT AS whole_gpus,
    coalesce(gpu_uuids, [in_slurms_order[index + 1] FOR index IN gpu_indexes], []) AS named_gpus,
    job_gpus, kind
FROM granted
JOIN reporting USING (host)
LEFT JOIN numbered ON numbered.node = reporting.node
QUALIFY row_number() OVER (
    PARTITION BY cluster, granted.job, attempt, granted.node, pod, resumed_time ORDER BY reporting.node <> granted.node, reporting.node
) = 1;
