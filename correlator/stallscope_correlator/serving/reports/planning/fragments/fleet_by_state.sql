-- `by_state` for all jobs. It is much quicker, since it never groups by attempt.
WITH sums AS (
    SELECT state, rules_version, cluster IS NULL AS is_unscheduled, sum(gpu_ms) / 3.6e6 AS hours
    FROM query(_macro_call('_entries', _ms($since), _ms($until), NULL))
    GROUP BY ALL
)
SELECT state, rules_version, hours AS gpu_hours FROM sums WHERE state <> 'granted' AND hours > 0
UNION ALL
SELECT 'unmeasured', NULL, greatest(sum(if(state = 'granted', hours, -hours)), 0) FROM sums WHERE NOT is_unscheduled
