-- A critical fault of an NVSwitch, a NIC, a drive or a GPU without a known UUID.
-- It ends when the kernel's log is read and has no more such faults.
--: tables = ["event", "source_health"]
--: owner = "hardware"
--: healthy_minutes = 30
--: at_once = true
--: suspect.event = "severity = 'critical'"

SELECT
    t, 'node' AS part_kind, node AS part, node, NULL::VARCHAR AS device,
    finding(
        'critical', node || ' reported ' || story(kind, code, meaning),
        [message, 'device: ' || event.device, 'first action: ' || action]
    ) AS finding
FROM event
WHERE severity = 'critical' AND gpu IS NULL AND is_recent(age_ms)
    AND (kind IN ('sxid', 'xid', 'nic_fault', 'nvme_failure') OR starts_with(kind, 'gpu_'))
UNION ALL
SELECT t, 'node', node, node, NULL, NULL FROM source_health WHERE source = 'kernel_log' AND status = 'ok'
