-- One block of `team_days`. A row has its team if its job has ended and ran on that day. Other rows keep their job,
-- and queries look up its team.
WITH ended AS (
    SELECT cluster, job, attempt, team, epoch_ms(start_time) AS start_ms, epoch_ms(end_time) AS end_ms FROM jobs
),
matched AS (
    SELECT
        entries.*, team, cluster IS NULL OR coalesce(start_ms <= bucket + 86400000 AND end_ms >= bucket, false) AS is_known
    FROM _entries({lo}::BIGINT, {hi}::BIGINT, INTERVAL 1 DAY) AS entries LEFT JOIN ended USING (cluster, job, attempt)
)
SELECT
    bucket // 1000 AS time, cluster, if(is_known, NULL, job) AS job, if(is_known, NULL, attempt) AS attempt,
    if(is_known, team, NULL) AS team, state, chronic, sum(gpu_ms)::BIGINT AS gpu_ms
FROM matched
GROUP BY ALL
-- A block is identified by its first time, so this row is always there.
UNION ALL BY NAME SELECT {lo} // 1000 AS time
