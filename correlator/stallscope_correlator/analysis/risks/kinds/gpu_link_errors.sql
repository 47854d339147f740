-- PCIe replays or NVLink errors that recur. A healthy link has a few.
--: tables = ["gpu_counters"]
--: owner = "hardware"
--: healthy_minutes = 30
--: bad_minutes = 5

SELECT
    t, 'gpu' AS part_kind, gpu AS part, node, NULL::VARCHAR AS device,
    CASE WHEN greatest(pcie_replays, nvlink_errors) >= 10 THEN finding(
        'warning', 'a GPU of ' || node || ' keeps having link errors',
        [
            'PCIe replays in the latest reading: ' || pcie_replays || ' (limit 10)',
            'NVLink errors in the latest reading: ' || nvlink_errors || ' (limit 10)'
        ]
    ) END AS finding
FROM gpu_counters
WHERE coalesce(pcie_replays, nvlink_errors) IS NOT NULL
