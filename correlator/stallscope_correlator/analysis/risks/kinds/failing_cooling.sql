-- A coolant loop in alarm, or whose supply to the racks is warmer than ASHRAE's class W45 allows.
--: tables = ["cooling"]
--: owner = "facilities"
--: healthy_minutes = 5

SELECT
    t, 'cooling_loop' AS part_kind, target AS part, NULL::VARCHAR AS node, loop AS device,
    CASE WHEN is_alarm(status) OR (side = 'secondary' AND supply_deci_c > 450) THEN finding(
        if(status = 'critical', 'critical', 'warning'), 'cooling loop ' || loop || ' of ' || target || ' is failing',
        [
            'status: ' || status || ' (normal ok)',
            'supply: ' || celsius(supply_deci_c) || ' (limit 45.0 °C)',
            format('flow: {:.1f} l/min', flow_ml_per_min / 1000)
        ]
    ) END AS finding
FROM cooling
WHERE finding IS NOT NULL OR status = 'ok' OR (status IS NULL AND supply_deci_c IS NOT NULL)
