-- A critical Xid or AMD's equivalent. An application's own errors are ignored, and a missing GPU is `gpu_lost`.
--: tables = ["event", "gpu"]
--: owner = "hardware"
--: healthy_minutes = 30
--: at_once = true
--: suspect.event = "severity = 'critical'"

SELECT
    t, 'gpu' AS part_kind, gpu AS part, node, NULL::VARCHAR AS device,
    finding(
        'critical', 'a GPU of ' || node || ' reported ' || story(kind, code, meaning),
        [message, 'PCI address: ' || event.device, 'first action: ' || action]
    ) AS finding
FROM event
WHERE layer = 'hardware' AND severity = 'critical' AND kind <> 'gpu_missing' AND is_recent(age_ms)
UNION ALL
SELECT t, 'gpu', gpu, node, NULL, NULL FROM gpu WHERE lost = 0
