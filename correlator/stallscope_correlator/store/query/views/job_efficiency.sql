-- How hard each attempt worked its GPUs, weighted by GPU time. It reads minutes, which outlive the raw rows.
SELECT
    cluster, job, attempt, min(time) AS first_time, max(time) + INTERVAL 1 MINUTE AS last_time,
    sum(gpus * seconds) / 3600 AS measured_gpu_hours,
    100 * weighted_avg(utilisation, gpus * seconds) AS utilisation_pct,
    100 * weighted_avg(sm_active, gpus * seconds) AS sm_active_pct,
    100 * weighted_avg(tensor_work, gpus * seconds) AS tensor_work_pct
FROM timeline_minutes
WHERE gpus > 0
GROUP BY cluster, job, attempt
