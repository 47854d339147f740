-- An NVMe drive that is worn, loses data or raises its own alarm. Heat alone (bit 2) is ignored.
-- Or any drive that the node's BMC calls faulty. That ends when the BMC answers and reports no such fault.
--: tables = ["drive", "event", "node_power", "nvme"]
--: owner = "hardware"
--: healthy_minutes = 30

SELECT
    t, 'node' AS part_kind, node AS part, node, device,
    CASE WHEN critical_warning & ~2 > 0 OR media_errors > 0 OR wear_pct >= 90 THEN finding(
        if(critical_warning & ~2 > 0, 'critical', 'warning'),
        device || ' of ' || node || if(critical_warning & ~2 > 0 OR media_errors > 0, ' is failing', ' is worn'),
        [
            'critical warning bits: ' || critical_warning || ' (normal 0)',
            'rated life used: ' || wear_pct || '% (limit 90%)',
            'spare capacity: ' || spare_pct || '%',
            'new media errors: ' || media_errors || ' (limit 0)'
        ]
    ) END AS finding
FROM nvme
WHERE finding IS NOT NULL OR critical_warning IS NOT NULL
UNION ALL
SELECT
    t, 'node', coalesce(host, target), host, NULL,
    finding(
        status, 'a drive of ' || coalesce(host, target) || ' is failing',
        ['drive ' || drive.drive || ': ' || status || ' (normal ok)', 'reported by ' || target]
    )
FROM drive
WHERE is_alarm(status)
UNION ALL
SELECT
    t, 'node', coalesce(host, device), host, NULL,
    finding(severity, 'a drive of ' || coalesce(host, device) || ' is failing', [message, 'logged by ' || device])
FROM event LEFT JOIN (SELECT target AS device, max(host) AS host FROM node_power GROUP BY target) USING (device)
WHERE kind = 'bmc_drive' AND is_alarm(severity) AND is_recent(age_ms)
UNION ALL
SELECT t, 'node', coalesce(host, target), host, NULL, NULL FROM node_power
