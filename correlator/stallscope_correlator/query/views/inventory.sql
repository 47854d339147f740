WITH described AS (
    FROM (FROM _files_gpu_info_seen(0, 2**37) UNION ALL BY NAME FROM _pending_gpu_info())
    QUALIFY row_number() OVER (PARTITION BY node, gpu ORDER BY time DESC) = 1
),
seen AS (
    SELECT node, gpu, min(first_time) AS first_seen_time, max(last_time) AS last_seen_time FROM _gpu_spells() GROUP BY ALL
)
SELECT gpu, node, model, serial, driver, pci_address, memory_total_mib, first_seen_time, last_seen_time
FROM seen LEFT JOIN described USING (node, gpu)
