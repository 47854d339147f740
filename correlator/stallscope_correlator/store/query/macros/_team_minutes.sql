-- GPU time by step, team and state between two whole minutes.
CREATE OR REPLACE MACRO _team_minutes(lo, hi, step) AS TABLE
WITH sums AS (
    SELECT to_timestamp(bucket // 1000) AS time, cluster, team, entries.state, sum(gpu_ms)::BIGINT AS gpu_ms, chronic
    FROM _entries(lo, hi, step) AS entries LEFT JOIN _files_jobs(lo // 1000, hi // 1000) USING (cluster, job, attempt)
    GROUP BY ALL
)
FROM sums WHERE state <> 'granted' AND gpu_ms > 0
UNION ALL
SELECT time, cluster, team, 'unmeasured', sum(if(state = 'granted', gpu_ms, -gpu_ms))::BIGINT AS rest, false
FROM sums
WHERE cluster IS NOT NULL
GROUP BY time, cluster, team
HAVING rest > 0
