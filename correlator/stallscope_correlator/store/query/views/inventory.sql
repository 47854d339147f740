-- Each GPU and the node that it was seen in.
WITH seen AS (
    SELECT node, gpu, min(first_time) AS first_seen_time, max(last_time) AS last_seen_time FROM _gpu_spans() GROUP BY ALL
)
SELECT gpu, node, model, serial, driver, pci_address, memory_total_mib, first_seen_time, last_seen_time
FROM seen LEFT JOIN _gpu_descriptions() USING (node, gpu)
