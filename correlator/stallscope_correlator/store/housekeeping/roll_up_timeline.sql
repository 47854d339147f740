SELECT
    epoch_ms(time) // 60000 * 60 AS time, job, state, cluster, attempt, settled, count(*) AS seconds,
    avg(progress) AS progress, min(progress) AS progress_min, max(rules_version) AS rules_version,
    max(gpus) AS gpus, avg(utilisation) AS utilisation, avg(sm_active) AS sm_active, avg(tensor_work) AS tensor_work
FROM due
GROUP BY ALL
ORDER BY settled, job, time
