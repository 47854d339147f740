-- The plotted measures of coolant loops.
WITH loops AS (SELECT part, bool_or(blamed) AS blamed FROM wired WHERE kind = 'cooling_loop' GROUP BY part),
polls AS (
    SELECT *, unnest([if(side = 'primary', NULL, target), target || '/' || loop]) AS part
    FROM {cooling}
)
SELECT
    time, resolution_s, hash(target, loop) AS device, blamed,
    supply_deci_c / 10 AS coolant_temperature, flow_ml_per_min / 1000 AS coolant_flow
FROM polls JOIN loops USING (part)
