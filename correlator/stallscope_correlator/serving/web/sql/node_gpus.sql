-- The GPUs that were last seen in a node, or just one of them.
WITH described AS (FROM _gpu_descriptions() QUALIFY time = max(time) OVER (PARTITION BY gpu))
SELECT gpu, model, serial, pci_address, driver, epoch(time)::BIGINT AS seen_time
FROM described
WHERE short_name(node) = $node AND gpu = coalesce($gpu, gpu)
ORDER BY pci_address, time DESC
