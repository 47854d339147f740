-- What each pending stall's job did afterwards. `healthy` is its first healthy second from `$recovery_s` after the
-- stall. `moved_on` is when it had been measured in other states than the stall's for `$recovery_s`.
--: tables = ["jobs", "timeline", "timeline_minutes"]
WITH measured AS (
    SELECT cluster, job, attempt, state, seconds(time) AS t FROM timeline
    UNION ALL
    -- These stand in for seconds that are no longer kept. A state may have come only at the end of its minute.
    SELECT cluster, job, attempt, state, seconds(time) + 59 FROM timeline_minutes
),
afterwards AS MATERIALIZED (
    SELECT
        number, t, t >= ended + $recovery_s AS is_due, state IN ('working', 'underused') AS is_healthy,
        state <> cause AS is_otherwise
    FROM measured JOIN pending ON measured.job = pending.job
        AND measured.cluster IS NOT DISTINCT FROM pending.cluster AND measured.attempt IS NOT DISTINCT FROM pending.attempt
    WHERE t BETWEEN ended AND $until AND state <> 'unmeasured'
),
firsts AS (
    SELECT
        number, min(t) FILTER (is_due AND is_healthy) AS healthy, bool_or(is_due) AS seen,
        min(t) FILTER (is_otherwise) + $recovery_s AS moved_by
    FROM afterwards
    GROUP BY number
),
moved AS (
    SELECT number, min(t) AS moved_on FROM afterwards JOIN firsts USING (number) WHERE is_otherwise AND t >= moved_by
    GROUP BY number
)
SELECT number, healthy, moved_on, seen, seconds(jobs.end_time) AS job_end
FROM pending
LEFT JOIN firsts USING (number)
LEFT JOIN moved USING (number)
LEFT JOIN jobs USING (cluster, job, attempt)
