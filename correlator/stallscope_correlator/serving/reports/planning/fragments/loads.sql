-- Each row of `traffic` is one thing's rate in one slot of time.
SELECT
    $by,
    avg(rate) AS mean_$unit,
    quantile_cont(rate, 0.95) AS sustained_$unit,
    max(rate) AS peak_$unit,
    max(rating) AS rated_$unit,
    100 * sustained_$unit / rated_$unit AS sustained_pct,
    100 * peak_$unit / rated_$unit AS peak_pct,
    max(counted) AS $counted,
    max(slot_s) AS resolution_s,
    least(100, 100 * sum(slot_s) / (epoch(max(period_end)) - epoch(min(period)))) AS coverage_pct
FROM traffic ASOF JOIN ($periods) ON greatest(slot, $since) >= period
WHERE rate IS NOT NULL
GROUP BY $by
ORDER BY $period, sustained_pct DESC, sustained_$unit DESC, $by
