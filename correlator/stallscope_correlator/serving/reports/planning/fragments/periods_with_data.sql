-- Each period, with its seconds that have data. Means are over those.
    SELECT
        period, period_end, sum(seconds) FILTER (kind = 'recorded') AS recorded_s,
        sum(seconds) FILTER (kind = 'measured') AS measured_s
    FROM (
        SELECT *, epoch(least(end_time, period_end)) - epoch(greatest(start_time, period)) AS seconds
        FROM ($periods) LEFT JOIN ($data_spans) ON start_time < period_end AND end_time > period
    )
    GROUP BY period, period_end
