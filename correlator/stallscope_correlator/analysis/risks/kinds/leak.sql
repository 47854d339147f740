-- A detector that reports a leak. Only a detector that is itself healthy can end the risk.
--: tables = ["leak_detector"]
--: owner = "facilities"
--: healthy_minutes = 10
--: at_once = true
--: suspect.leak_detector = "leak = 1"

SELECT
    t, if(host IS NULL, 'cooling_loop', 'node') AS part_kind, coalesce(host, target) AS part, host AS node,
    detector AS device,
    CASE WHEN leak = 1 THEN finding(
        'critical', 'coolant is leaking at ' || part, ['detector ' || detector || ' of ' || target || ' is wet']
    ) END AS finding
FROM leak_detector
WHERE leak = 1 OR (leak = 0 AND coalesce(status, 'ok') = 'ok')
