-- An open breaker or a blown fuse.
--: tables = ["circuit"]
--: owner = "facilities"
--: healthy_minutes = 2
--: at_once = true
--: suspect.circuit = "tripped = 1"

SELECT
    t, 'feed' AS part_kind, target AS part, NULL::VARCHAR AS node, kind || ' ' || circuit AS device,
    CASE WHEN tripped = 1 THEN finding(
        'critical', device || ' of ' || target || ' has tripped',
        ['the device reports it open', 'current: ' || amperes(current_ma), 'rated: ' || amperes(rated_ma)]
    ) END AS finding
FROM circuit
WHERE tripped IS NOT NULL
