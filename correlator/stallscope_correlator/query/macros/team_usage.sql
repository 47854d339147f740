-- `usage` joined to `jobs` and added up. It is several times quicker, because it never groups by attempt.
CREATE OR REPLACE MACRO team_usage(since, until) AS TABLE
WITH sums AS (
    SELECT cluster, team, entry.state, sum(gpu_ms)::BIGINT AS gpu_ms
    FROM _entries(_ms(since), _ms(until), NULL::INTERVAL) AS entry
    LEFT JOIN (FROM _files_jobs(_ms(since) // 1000, _ms(until) // 1000) WHERE team IS NOT NULL) USING (cluster, job, attempt)
    GROUP BY ALL
)
FROM sums WHERE state <> 'granted' AND gpu_ms > 0
UNION ALL
SELECT cluster, team, 'unmeasured', sum(if(state = 'granted', gpu_ms, -gpu_ms))::BIGINT AS rest
FROM sums
WHERE cluster IS NOT NULL
GROUP BY cluster, team
HAVING rest > 0
