CREATE OR REPLACE MACRO _team_minutes(lo, hi, step) AS TABLE
WITH granted AS NOT MATERIALIZED (
    FROM _granted(lo, hi)
),
entries AS (
    SELECT _bucket(epoch_ms(time), step) AS bucket, cluster, job, attempt, state, gpu_ms
    FROM _booked(
        lo, hi, _first_whole(lo, hi, step, 3600000), greatest(hi // 3600000 * 3600000, _first_whole(lo, hi, step, 3600000)), step
    )
    WHERE cluster IS NULL OR state <> 'unmeasured'
    UNION ALL
    SELECT bucket, cluster, job, attempt, 'granted', _gpu_ms(gpus, origin_ms, start_ms, end_ms) FROM _slices(granted, step)
),
sums AS (
    SELECT to_timestamp(bucket // 1000) AS time, cluster, team, entries.state, sum(gpu_ms)::BIGINT AS gpu_ms
    FROM entries LEFT JOIN _files_jobs(lo // 1000, hi // 1000) USING (cluster, job, attempt)
    GROUP BY ALL
)
FROM sums WHERE state <> 'granted' AND gpu_ms > 0
UNION ALL
SELECT time, cluster, team, 'unmeasured', sum(if(state = 'granted', gpu_ms, -gpu_ms))::BIGINT AS rest
FROM sums
WHERE cluster IS NOT NULL
GROUP BY time, cluster, team
HAVING rest > 0
