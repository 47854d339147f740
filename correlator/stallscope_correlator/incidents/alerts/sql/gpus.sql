-- What some GPUs were last known to be. One that is lost no longer describes itself.
--: tables = ["gpu_info", "gpu_info_seen"]
SELECT gpu, max(model) AS model, max(serial) AS serial, arg_max(pci_address, time) AS pci_address
FROM (
    SELECT gpu, time, model, serial, pci_address FROM gpu_info
    UNION ALL
    SELECT gpu, time, model, serial, pci_address FROM gpu_info_seen
)
WHERE list_contains($gpus, gpu)
GROUP BY gpu
