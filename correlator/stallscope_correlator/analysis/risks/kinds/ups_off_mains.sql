-- A UPS that runs on its battery, gives nothing, or passes the mains through unprotected.
--: tables = ["ups"]
--: owner = "facilities"
--: healthy_minutes = 2
--: at_once = true
--: suspect.ups = "supplied_by <> 'mains'"

SELECT
    t, 'feed' AS part_kind, target AS part, NULL::VARCHAR AS node, NULL::VARCHAR AS device,
    CASE WHEN supplied_by <> 'mains' THEN finding(
        if(supplied_by = 'bypass', 'warning', 'critical'),
        'UPS ' || target || if(supplied_by = 'none', ' gives no power', ' is on ' || supplied_by),
        [
            'supplied by: ' || supplied_by || ' (normal mains)',
            'battery time left: ' || runtime_s // 60 || ' minutes',
            'charge: ' || charge_pct || '%'
        ]
    ) END AS finding
FROM ups
WHERE supplied_by IN ('mains', 'battery', 'bypass', 'none')
