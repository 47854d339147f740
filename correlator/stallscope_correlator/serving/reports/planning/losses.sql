-- What fixing each cause would give back, at most: the next bottleneck may lie just behind it.
WITH groups AS (
    SELECT
        $by,
        if(min(blame) = max(blame), min(blame), NULL) AS blame,
        sum(gpu_hours) FILTER (spent.blame IS NOT NULL) AS lost_gpu_hours,
        sum(gpu_hours) FILTER (spent.blame IS NOT NULL AND chronic) AS chronic_gpu_hours,
        lost_gpu_hours * 3600 / max(measured_s) AS lost_gpus,
        -- A sum over only the GPUs that have a price would pass for the cost of all these hours.
        if(bool_and(cost IS NOT NULL) FILTER (spent.blame IS NOT NULL), sum(cost) FILTER (spent.blame IS NOT NULL), NULL)
            AS lost_cost,
        sum(sum(gpu_hours) FILTER (state <> 'unmeasured')) OVER (PARTITION BY $whole) AS measured,
        100 * lost_gpu_hours / measured AS of_measured_pct,
        $attempts FILTER (spent.blame IS NOT NULL) AS jobs_hit,
        100 * measured / sum(sum(gpu_hours)) OVER (PARTITION BY $whole) AS coverage_pct
    FROM (SELECT *, state AS cause FROM ($spent)) AS spent JOIN ($periods_with_data) USING (period)
    GROUP BY $by
)
SELECT * EXCLUDE (measured) FROM groups WHERE lost_gpu_hours > 0
ORDER BY $period, lost_gpu_hours DESC, $by
