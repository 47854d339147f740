-- Which signals each reporting GPU node gives. Null is where a signal does not apply, or no job has run to show it.
WITH gpus AS (
    SELECT
        node,
        -- A card's counters say nothing about one of its MIG slices.
        count(coalesce(sm_active_permille, power_w, utilisation_pct)) FILTER (mig_enabled IS DISTINCT FROM 1) > 0 AS gpus,
        count(*) FILTER (mig_enabled = 1) > 0 AS has_mig,
        count(sm_active_permille) > 0 AS gpu_activity,
        count(clock_reasons) > 0 AS throttling,
        count(coalesce(ecc_uncorrected_total, ecc_uncorrected, pcie_width)) > 0 AS gpu_health
    FROM _files_gpu({since}, {now}) WHERE time >= to_timestamp({since}) GROUP BY node
),
shared AS (
    SELECT node, bool_or(is_read) AS any_read, bool_and(is_read) AS all_read, bool_or(has_activity) AS has_activity
    FROM (
        -- MPS hides its clients' work, and shows only that none of them has any.
        SELECT node, count(own_utilisation_pct) > count(*) / 2 AS is_read, count(own_sm_active_permille) > 0 AS has_activity
        FROM _files_gpu_holder({since}, {now})
        WHERE time >= to_timestamp({since}) AND sharing IS NOT NULL AND workload IS NOT NULL
        GROUP BY node, gpu, workload HAVING max(time) - min(time) >= INTERVAL 10 SECONDS
    )
    GROUP BY node
),
seen AS (
    SELECT node, list(DISTINCT what) AS seen
    FROM (
        -- An empty GPU has rows too, with no pid. A job that has only just begun has not shown its signals yet.
        SELECT node, max(time) AS time, 'job' AS what FROM _files_gpu_holder({since}, {now})
        WHERE time >= to_timestamp({since}) AND pid IS NOT NULL
        GROUP BY node, pid HAVING max(time) - min(time) >= INTERVAL 10 SECONDS
        UNION ALL SELECT node, time, 'throttling' FROM _files_gpu_counters({since}, {now}) WHERE hardware_thermal_ms >= 0
        UNION ALL SELECT node, time, 'pressure' FROM _files_cgroup({since}, {now}) WHERE io_pressure_ms >= 0
        UNION ALL SELECT node, time, 'processes' FROM _files_tasks({since}, {now}) WHERE processes >= 0
        UNION ALL SELECT node, time, 'process_io' FROM _files_tasks({since}, {now}) WHERE read_call_kib >= 0
        UNION ALL SELECT node, time, 'wait_channels' FROM _files_tasks({since}, {now}) WHERE waiting_for_storage >= 0
        UNION ALL SELECT node, time, 'uncounted' FROM _files_job_mount({since}, {now}) WHERE has_counters = 0
        UNION ALL SELECT node, time, 'uncounted' FROM _files_unmeasured_mount({since}, {now})
        UNION ALL SELECT node, time, 'rough_tcp' FROM _files_job_tcp({since}, {now}) WHERE rtt_step_us > 1
        UNION ALL SELECT node, time, 'server' FROM _files_progress({since}, {now}) WHERE queued >= 0
        UNION ALL SELECT node, time, 'disks' FROM _files_disk({since}, {now})
        UNION ALL SELECT node, time, 'tcp' FROM _files_tcp({since}, {now})
        UNION ALL SELECT node, time, 'rdma' FROM _files_rdma_port({since}, {now})
        UNION ALL SELECT node, last_seen_time, source || ' ' || status FROM sources
    )
    WHERE time >= to_timestamp({since})
    GROUP BY node
),
nodes AS (
    SELECT gpus.* EXCLUDE (node), shared.* EXCLUDE (node), node, coalesce(seen, []) AS seen
    FROM _expected(to_timestamp({now})) AS expected
    LEFT JOIN gpus USING (node) LEFT JOIN shared USING (node) LEFT JOIN seen USING (node)
    WHERE reporting AND (expected.gpus > 0 OR gpus.node IS NOT NULL)
)
SELECT
    node,
    CASE WHEN gpus THEN true WHEN has_mig THEN any_read ELSE false END AS gpus,
    all_read AS shared_gpus,
    CASE WHEN has_mig AND NOT gpus THEN has_activity ELSE gpu_activity END AS gpu_activity,
    gpu_health,
    throttling OR 'throttling' IN seen AS clock_reasons,
    CASE WHEN 'job' IN seen THEN 'pressure' IN seen END AS pressure,
    CASE WHEN 'job' IN seen THEN 'processes' IN seen END AS processes,
    CASE WHEN 'job' IN seen THEN 'process_io' IN seen END AS process_io,
    CASE WHEN 'job' IN seen THEN 'wait_channels' IN seen END AS wait_channels,
    CASE WHEN 'job' IN seen THEN 'uncounted' NOT IN seen END AS file_system_counters,
    CASE WHEN 'job' IN seen THEN 'job_threads ok' IN seen END AS job_threads,
    CASE WHEN 'job' IN seen THEN 'job_sockets ok' IN seen AND 'rough_tcp' NOT IN seen END AS job_sockets,
    CASE WHEN 'job' IN seen THEN 'nccl ok' IN seen END AS nccl,
    CASE WHEN 'server' IN seen THEN true WHEN 'progress ok' NOT IN seen THEN false END AS server_metrics,
    'disks' IN seen AS disks,
    'tcp' IN seen AS tcp,
    CASE WHEN 'rdma absent' NOT IN seen THEN 'rdma' IN seen END AS rdma,
    'kernel_log ok' IN seen AS kernel_log
FROM nodes
ORDER BY node
