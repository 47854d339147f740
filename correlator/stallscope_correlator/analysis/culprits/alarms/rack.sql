-- Racks whose air is warmer than in the last quarter of an hour, or than that of the others.
--: tables = ["environment", "node_power", "parts", "wiring"]

WITH probes AS (
    SELECT part AS rack, target AS probe, t, inlet_deci_c / 10 AS celsius
    FROM node_power JOIN wiring ON short_name(host) = short_name(wiring.node) AND kind = 'rack'
    UNION ALL
    SELECT parents[1], target || sensor, t, temperature_deci_c / 10
    FROM environment JOIN parts ON split_part(part, '/', 1) = target AND kind = 'feed'
),
latest AS (
    SELECT rack, arg_max(celsius, t) AS now, min(celsius) AS lowest
    FROM probes
    GROUP BY rack, probe
    HAVING max(t) >= $until - 120
),
racks AS (
    SELECT rack, median(now) AS celsius, least(median(lowest), median(median(now)) OVER ()) AS usual FROM latest GROUP BY rack
)
SELECT rack AS part, 0.9 AS strength, format('air came in at {:.0f} °C (normal {:.0f})', celsius, usual) AS story
FROM racks
WHERE celsius >= usual + 5
