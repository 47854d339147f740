-- A power supply in alarm. An empty bay is ignored.
--: tables = ["power_supply"]
--: owner = "hardware"
--: healthy_minutes = 5

SELECT
    t, if(host IS NULL, 'feed', 'node') AS part_kind, coalesce(host, target) AS part, host AS node, supply AS device,
    CASE WHEN is_alarm(status) THEN finding(
        'warning', 'power supply ' || supply || ' of ' || part || ' is failing',
        ['status: ' || status || ' (normal ok)', 'input: ' || input_v || ' V']
    ) END AS finding
FROM power_supply
WHERE is_verdict(status)
