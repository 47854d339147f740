-- Each attempt that stalled to write checkpoints: how many, how long, and at what cost.
WITH writes AS (
    SELECT
        cluster, job, attempt, start_time, lost_gpu_seconds, epoch(end_time - start_time) AS seconds,
        row_number() OVER (PARTITION BY cluster, job, attempt ORDER BY start_time DESC) = 1 AS is_latest
    FROM stalls
    WHERE cause = 'checkpoint'
),
attempts AS (
    SELECT
        cluster, job, attempt, count(*) AS count, max(start_time) AS latest_time,
        median(seconds) FILTER (NOT is_latest) AS usual_s, any_value(seconds) FILTER (is_latest) AS latest_s,
        sum(lost_gpu_seconds) / 3600 AS lost_gpu_hours
    FROM writes
    GROUP BY ALL
),
measured AS (
    SELECT cluster, job, attempt, sum(gpu_ms) / 3.6e6 AS gpu_hours
    FROM _booked(0::BIGINT, 86_400_000_000_000, NULL)  -- All time, by the day.
    WHERE state <> 'unmeasured' AND job IN (SELECT job FROM attempts)
    GROUP BY ALL
)
SELECT
    attempts.*,
    lost_gpu_hours / nullif(gpu_hours, 0) AS gpu_time_share,
    -- It takes two earlier checkpoints to know the usual time, and a few seconds are noise.
    CASE WHEN count >= 3 THEN latest_s >= 1.5 * usual_s AND latest_s >= usual_s + 10 END AS slow
FROM attempts LEFT JOIN measured
    ON attempts.job = measured.job
    AND attempts.cluster IS NOT DISTINCT FROM measured.cluster
    AND attempts.attempt IS NOT DISTINCT FROM measured.attempt
