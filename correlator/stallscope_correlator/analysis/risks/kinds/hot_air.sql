-- A server's inlet air is too hot. A probe may hang in the hot aisle, so only its own alarm counts.
--: tables = ["environment", "node_power"]
--: owner = "facilities"
--: healthy_minutes = 5
--: bad_minutes = 2

SELECT
    t, 'node' AS part_kind, coalesce(host, target) AS part, host AS node, NULL::VARCHAR AS device,
    CASE WHEN inlet_deci_c >= 350 THEN finding(
        if(inlet_deci_c >= 400, 'critical', 'warning'), part || ' takes in hot air',
        ['inlet: ' || celsius(inlet_deci_c) || ' (limit 35.0 °C)']
    ) END AS finding
FROM node_power
WHERE inlet_deci_c >= 350 OR inlet_deci_c < 330
UNION ALL
SELECT
    t, 'sensor', target, NULL, sensor,
    CASE WHEN is_alarm(status) THEN finding(
        status, 'air probe ' || sensor || ' of ' || target || ' is in alarm',
        ['status: ' || status || ' (normal ok)', 'temperature: ' || celsius(temperature_deci_c)]
    ) END
FROM environment
WHERE is_verdict(status) AND temperature_deci_c IS NOT NULL
