-- `usage` joined to `jobs` and added up. It is quicker, because it never groups by attempt.
CREATE OR REPLACE MACRO team_usage(since, until) AS TABLE
WITH teams AS (
    SELECT cluster, job, attempt, team
    FROM _files_jobs(_ms(since) // 1000, _ms(until) // 1000)
    WHERE team IS NOT NULL AND coalesce(epoch_ms(end_time), _ms(since)) >= _ms(since) - 86400000
        AND coalesce(epoch_ms(start_time), 0) <= _ms(until) + 86400000
),
sums AS (
    SELECT cluster, team, state, sum(gpu_ms)::BIGINT AS gpu_ms
    FROM query('FROM _entries' || _arguments(since, until, NULL)) LEFT JOIN teams USING (cluster, job, attempt)
    GROUP BY ALL
)
FROM sums WHERE state <> 'granted' AND gpu_ms > 0
UNION ALL
SELECT cluster, team, 'unmeasured', sum(if(state = 'granted', gpu_ms, -gpu_ms))::BIGINT AS rest
FROM sums
WHERE cluster IS NOT NULL
GROUP BY cluster, team
HAVING rest > 0
