-- `usage` joined to `jobs` and added up. It is quicker, because most days are stored by team, and it never groups by attempt.
CREATE OR REPLACE MACRO team_usage(since, until) AS TABLE
WITH teams AS (
    SELECT cluster, job, attempt, team
    FROM _files_jobs(_ms(since) // 1000, _ms(until) // 1000)
    WHERE team IS NOT NULL AND coalesce(end_time >= to_timestamp(_ms(since) / 1000 - 86400), true)
        AND coalesce(start_time <= to_timestamp(_ms(until) / 1000 + 86400), true)
),
entries AS (
    FROM _team_entries(
        _ms(since), (_ms(since) + 86399999) // 86400000 * 86400000,
        least(_ms(until) // 1000, _team_days_end(), _mark('accounts_end')) // 86400 * 86400000, _ms(until)
    )
),
sums AS (
    SELECT cluster, coalesce(entries.team, teams.team) AS team, state, sum(gpu_ms)::BIGINT AS gpu_ms, chronic
    FROM entries LEFT JOIN teams USING (cluster, job, attempt)
    GROUP BY ALL
)
FROM sums WHERE state <> 'granted' AND gpu_ms > 0
UNION ALL
SELECT cluster, team, 'unmeasured', sum(if(state = 'granted', gpu_ms, -gpu_ms))::BIGINT AS rest, false
FROM sums
WHERE cluster IS NOT NULL
GROUP BY cluster, team
HAVING rest > 0
