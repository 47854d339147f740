-- Which signals each node gives whose GPUs are read from Prometheus. Null is where no job has run to show one.
WITH gpus AS (
    SELECT
        node,
        count(coalesce(power_w, utilisation_pct)) FILTER (mig_enabled IS DISTINCT FROM 1) > 0 AS gpus,
        count(coalesce(sm_active_permille, tensor_active_permille)) > 0 AS gpu_activity,
        count(temperature_c) > 0 AND count(sm_clock_mhz) > 0 AS clocks,
        count(clock_reasons) > 0 AS clock_reasons,
        count(coalesce(ecc_uncorrected_total, pcie_width)) > 0 AS gpu_health,
        count(remapped_uncorrectable_rows) > 0 AS gpu_faults
    FROM _files_gpu({since}, {now}) WHERE time >= to_timestamp({since}) AND interval_ms IS NOT NULL GROUP BY node
),
seen AS (
    SELECT node, list(DISTINCT what) AS seen
    FROM (
        SELECT node, time, if(workload = 'unnamed', 'unnamed', 'named') AS what
        FROM _files_gpu_holder({since}, {now}) WHERE workload IS NOT NULL
        UNION ALL SELECT node, time, 'pressure' FROM _files_cgroup({since}, {now}) WHERE io_pressure_ms >= 0
        UNION ALL SELECT node, time, 'node_pressure' FROM _files_host({since}, {now}) WHERE io_pressure_ms >= 0
        UNION ALL SELECT node, time, 'mount' FROM _files_mount({since}, {now}) WHERE wait_ms >= 0
        UNION ALL SELECT node, time, 'disks' FROM _files_disk({since}, {now})
        UNION ALL SELECT node, time, 'tcp' FROM _files_tcp({since}, {now})
        UNION ALL SELECT node, time, 'rdma' FROM _files_rdma_port({since}, {now})
        UNION ALL SELECT node, time, 'node_power' FROM _files_node_power({since}, {now})
    )
    WHERE time >= to_timestamp({since})
    GROUP BY node
),
nodes AS (SELECT gpus.*, coalesce(seen, []) AS seen FROM gpus LEFT JOIN seen USING (node))
SELECT
    * EXCLUDE (seen),
    CASE WHEN 'named' IN seen THEN true WHEN 'unnamed' IN seen THEN false END AS job_labels,
    CASE WHEN 'named' IN seen OR 'unnamed' IN seen THEN 'pressure' IN seen END AS pressure,
    'node_pressure' IN seen AS node_pressure,
    'mount' IN seen AS file_system_counters,
    'disks' IN seen AS disks,
    'tcp' IN seen AS tcp,
    'rdma' IN seen AS rdma,
    'node_power' IN seen AS node_power,
    false AS processes
FROM nodes
ORDER BY node
