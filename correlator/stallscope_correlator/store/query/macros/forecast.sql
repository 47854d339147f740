-- When each daily series reaches its limit. The relation has `resource`, `name`, `day`, `value` and `ceiling`.
-- The trend is the median change between days that are whole weeks apart (the seasonal Theil-Sen slope), so neither
-- weekends nor a few odd days move it. The quartiles of those changes give the range.
CREATE OR REPLACE MACRO forecast(relation) AS TABLE
WITH points AS (
    SELECT
        resource, name, value::DOUBLE AS value, ceiling, max(day::DATE) OVER series AS last_day, day::DATE - last_day AS x,
        row_number() OVER (series ORDER BY day DESC) <= 7 AS is_recent
    FROM query_table(relation)
    WHERE value IS NOT NULL
    WINDOW series AS (PARTITION BY resource, name)
    QUALIFY x > -91
),
trends AS (
    SELECT resource, name, quantile_cont((later.value - earlier.value) / (later.x - earlier.x), [0.25, 0.5, 0.75]) AS slopes
    FROM points AS earlier JOIN points AS later USING (resource, name)
    WHERE later.x > earlier.x AND later.x % 7 = earlier.x % 7
    GROUP BY ALL
    -- Over fewer days, a few busy weeks look like a trend.
    HAVING count(DISTINCT later.x) >= 28
),
fitted AS (
    SELECT
        resource, name, count(*) AS days, any_value(last_day) AS last_day, any_value(slopes) AS slopes,
        median(ceiling) FILTER (is_recent) AS ceiling,
        quantile_cont(value - coalesce(slopes[2], 0) * x, [0.25, 0.5, 0.75]) FILTER (is_recent) AS levels,
        median(value - points.ceiling) FILTER (is_recent) >= 0 AS is_full
    FROM points LEFT JOIN trends USING (resource, name)
    GROUP BY resource, name
),
judged AS (
    SELECT
        *, [if(slopes[i] > 0, ceil(greatest(ceiling - levels[i], 0) / slopes[i]), NULL) FOR i IN [1, 2, 3]] AS days_left,
        least(365, 4 * days) AS horizon_days,
        CASE
            WHEN ceiling IS NULL THEN 'cannot tell: no limit is known'
            WHEN days >= 7 AND (is_full OR levels[2] >= ceiling) THEN 'already full'
            WHEN slopes IS NULL THEN 'cannot tell: under five weeks of data'
            WHEN coalesce(days_left[3] > horizon_days, true) THEN 'not within ' || horizon_days || ' days'
            WHEN coalesce(days_left[2] > horizon_days, true) OR slopes[1] <= 0 THEN 'cannot tell: no steady growth'
            ELSE 'runs out'
        END AS outlook
    FROM fitted
)
SELECT
    resource, name, outlook, if(outlook = 'runs out', last_day + days_left[2]::INT, NULL) AS expected_date,
    if(outlook IN ('runs out', 'cannot tell: no steady growth'), last_day + days_left[3]::INT, NULL) AS earliest_date,
    if(outlook = 'runs out' AND days_left[1] <= horizon_days, last_day + days_left[1]::INT, NULL) AS latest_date,
    levels[2] AS level, ceiling, 7 * slopes[2] AS change_per_week, days, last_day
FROM judged
ORDER BY outlook <> 'already full', expected_date, earliest_date, level / ceiling DESC, resource, name
