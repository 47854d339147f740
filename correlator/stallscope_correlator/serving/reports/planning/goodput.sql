-- Goodput is working time as a share of measured time. What was not measured could lie anywhere between the bounds.
WITH spent AS (
    $spent
)
SELECT
    $by,
    sum(gpu_hours) * 3600 / (epoch(max(period_end)) - epoch(min(period))) AS allocated_gpus,
    sum(gpu_hours) FILTER (state <> 'unmeasured') AS measured_gpu_hours,
    100 * sum(if(state = 'working', gpu_hours, 0)) / measured_gpu_hours AS goodput_pct,
    100 * sum(if(state = 'working', gpu_hours, 0)) / sum(gpu_hours) AS at_least_pct,
    100 * sum(if(blame IS NULL, gpu_hours, 0)) / sum(gpu_hours) AS at_most_pct,
    $target AS target_pct,
    if(goodput_pct >= target_pct, 0, (target_pct - goodput_pct) / 100 * measured_gpu_hours) AS shortfall_gpu_hours,
    CASE
        WHEN goodput_pct IS NULL THEN 'unknown'
        WHEN at_least_pct >= target_pct THEN 'met'
        WHEN at_most_pct < target_pct THEN 'missed'
        WHEN goodput_pct >= target_pct THEN 'met where measured'
        ELSE 'missed where measured'
    END AS verdict,
    100 * coalesce(measured_gpu_hours, 0) / sum(gpu_hours) AS coverage_pct
FROM spent JOIN ($periods) USING (period)
GROUP BY $by
ORDER BY $period, shortfall_gpu_hours DESC, $by
