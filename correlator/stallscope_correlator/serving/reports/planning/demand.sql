-- Running and queued GPUs against those in service. Means are over the time that has data.
WITH ranked AS (
    SELECT
        *, running / nullif(installed, 0) AS share, if(installed > 0, level_s, 0) AS known_s,
        sum(known_s) OVER (PARTITION BY $by ORDER BY share) / nullif(sum(known_s) OVER (PARTITION BY $by), 0) AS rank
    FROM ($demand_levels) JOIN ($cut_periods) USING (cut) JOIN ($periods_with_data) USING (period)
)
SELECT
    $by,
    sum(installed * level_s) / nullif(sum(known_s), 0) AS installed_gpus,
    sum(available * level_s) / nullif(sum(known_s), 0) AS available_gpus,
    sum(running * level_s) / max(recorded_s) AS running_gpus,
    sum(queued_gpu_s) / max(recorded_s) AS queued_gpus,
    running_gpus + queued_gpus AS demand_gpus,
    max(peak) AS peak_demand_gpus,
    100 * sum(running * known_s) / nullif(sum(installed * level_s), 0) AS allocated_pct,
    100 * min(share) FILTER (rank >= 0.5) AS median_allocated_pct,
    100 * sum(if(installed > 0, short_s, 0)) / nullif(sum(known_s), 0) AS time_short_pct,
    100 * sum(known_s) / sum(level_s) AS coverage_pct
FROM ranked
GROUP BY $by
HAVING peak_demand_gpus > 0 OR installed_gpus > 0
ORDER BY $period, demand_gpus DESC, $by
