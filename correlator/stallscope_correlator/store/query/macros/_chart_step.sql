-- The step that all charts of a dashboard share, as an option of a Grafana variable. It is the shortest that gives at
-- most `most_points`, that has a row in every step, and that reads few enough rows of this many nodes to be quick.
CREATE OR REPLACE MACRO _chart_step(since, until, nodes, most_points := 720, finest_s := 1) AS TABLE
WITH steps AS (
    SELECT
        step_s, (_ms(until) - _ms(since)) / 1000 AS range_s,
        _resolution(_ms(since) // 1000, _ms(until) // 1000, to_seconds(step_s)) AS row_s
    FROM unnest([1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200]) AS choices(step_s)
)
SELECT coalesce(min(step_s), 86400) || 's' AS __text, __text AS __value
FROM steps, _sampling_period(since, until)
WHERE step_s >= greatest(finest_s, row_s, if(period_s > 60, 60, period_s), range_s / most_points)
    AND (row_s = 3600 OR range_s / row_s <= greatest(720, 300_000 / greatest(nodes, 1)))
