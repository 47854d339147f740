-- An NVMe drive that is worn, loses data or raises its own alarm. Heat alone (bit 2) passes.
--: tables = ["nvme"]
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
