-- Goodput is working time as a share of measured time. What was not measured could lie anywhere between the bounds.
-- Before rules 5, `working` included waiting. A group that holds both kinds has its goodput from the newer alone.
WITH states AS (
    SELECT $by, state, coalesce(rules_version >= 5, false) AS is_new, sum(gpu_hours) AS hours, max(recorded_s) AS seconds
    FROM ($spent) JOIN ($periods_with_data) USING (period)
    GROUP BY $by, state, is_new
),
marked AS (
    SELECT *, state <> 'unmeasured' AND is_new = bool_or(is_new AND state <> 'unmeasured') OVER (PARTITION BY $by) AS counts
    FROM states
)
SELECT
    $by,
    sum(hours) * 3600 / max(seconds) AS allocated_gpus,
    sum(hours) FILTER (state <> 'unmeasured') AS measured_gpu_hours,
    -- Rounded, so that the order of adding cannot decide a verdict.
    round(100 * sum(if(state = 'working', hours, 0)) FILTER (counts) / sum(hours) FILTER (counts), 6) AS goodput_pct,
    100 * sum(if(state = 'underused', hours, 0)) FILTER (counts AND is_new) / sum(hours) FILTER (counts) AS underused_pct,
    round(100 * sum(if(state = 'working' AND counts, hours, 0)) / sum(hours), 6) AS at_least_pct,
    round(100 * sum(if(state = 'working' OR NOT counts, hours, 0)) / sum(hours), 6) AS at_most_pct,
    $target AS target_pct,
    if(goodput_pct >= target_pct, 0, (target_pct - goodput_pct) / 100 * sum(hours) FILTER (counts)) AS shortfall_gpu_hours,
    CASE
        WHEN goodput_pct IS NULL THEN 'unknown'
        WHEN at_least_pct >= target_pct THEN 'met'
        WHEN at_most_pct < target_pct THEN 'missed'
        WHEN goodput_pct >= target_pct THEN 'met where measured'
        ELSE 'missed where measured'
    END AS verdict,
    if(goodput_pct IS NULL, NULL, if(bool_or(counts AND is_new), 'without waiting', 'with waiting')) AS definition,
    100 * coalesce(measured_gpu_hours, 0) / sum(hours) AS coverage_pct
FROM marked
GROUP BY $by
ORDER BY $period, definition DESC, shortfall_gpu_hours DESC, $by
