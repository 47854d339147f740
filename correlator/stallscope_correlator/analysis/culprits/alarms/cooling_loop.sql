-- Coolant loops that flow less, or run warmer, than in the last quarter of an hour or than their like.
--: tables = ["cooling"]

WITH loops AS (
    SELECT
        target, loop,
        arg_max(flow_ml_per_min, t) / 1000 AS flow, max(flow_ml_per_min) / 1000 AS usual_flow,
        arg_max(supply_deci_c, t) / 10 AS supply, min(supply_deci_c) / 10 AS own_usual_supply,
        arg_max(status, t) AS status
    FROM cooling
    WHERE side IS DISTINCT FROM 'primary'
    GROUP BY target, loop
    HAVING max(t) >= $until - 120
),
judged AS (SELECT *, least(own_usual_supply, median(supply) OVER ()) AS usual_supply FROM loops)
SELECT unnest([target, target || '/' || loop]) AS part, 1 AS strength, CASE
    WHEN flow <= 0.8 * usual_flow THEN format('coolant flow fell from {:,.0f} to {:,.0f} l/min', usual_flow, flow)
    WHEN supply >= usual_supply + 4 THEN format('coolant came in at {:.0f} °C (normal {:.0f})', supply, usual_supply)
    WHEN status = 'critical' THEN 'its state is critical'
END AS story
FROM judged
