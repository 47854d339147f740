-- `timeline` by the minute, with the seconds that are not yet rolled up.
SELECT * EXCLUDE (settled) FROM stored.timeline_minutes
UNION ALL BY NAME
SELECT
    to_timestamp(epoch_ms(time) // 60000 * 60) AS time, job, cluster, attempt, state, count(*) AS seconds,
    avg(progress)::FLOAT AS progress, min(progress) AS progress_min, max(rules_version) AS rules_version,
    avg(gpus)::BIGINT AS gpus, weighted_avg(COLUMNS('^(utilisation|sm_active|tensor_work)$'), recent.gpus)::FLOAT
FROM _pending_timeline() AS recent
GROUP BY ALL
