-- A fan in alarm. Fans are redundant, and the BMC may stop one on purpose, so speed alone is ignored.
--: tables = ["fan"]
--: owner = "hardware"
--: healthy_minutes = 5
--: bad_minutes = 2

SELECT
    t, if(host IS NULL, 'cooling_loop', 'node') AS part_kind, coalesce(host, target) AS part, host AS node,
    fan AS device,
    CASE WHEN is_alarm(status) THEN finding(
        'warning', 'fan ' || fan || ' of ' || part || ' is failing',
        ['status: ' || status || ' (normal ok)', 'speed: ' || speed_rpm || ' rpm']
    ) END AS finding
FROM fan
WHERE is_verdict(status)
