-- Rolls up the timeline's seconds that are due, by the minute.
SELECT
    epoch_ms(time) // 60000 * 60 AS time, job, state, cluster, attempt, settled, count(*) AS seconds,
    avg(progress) AS progress, min(progress) AS progress_min, max(rules_version) AS rules_version,
    avg(gpus)::BIGINT AS gpus, weighted_avg(utilisation, due.gpus) AS utilisation,
    weighted_avg(sm_active, due.gpus) AS sm_active, weighted_avg(tensor_work, due.gpus) AS tensor_work
FROM due
GROUP BY ALL
ORDER BY settled, job, time
