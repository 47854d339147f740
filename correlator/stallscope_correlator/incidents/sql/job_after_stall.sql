-- What each pending stall's job did afterwards. `healthy` is its first healthy second from `$recovery_s` after the
-- stall. `moved_on` is when it had been measured in other states than the stall's for `$recovery_s`.
--: tables = ["jobs", "timeline", "timeline_minutes"]
WITH measured AS (
    SELECT cluster, job, attempt, state, seconds(time) AS t FROM timeline WHERE job IN (SELECT job FROM pending)
    UNION ALL
    -- These stand in for seconds that are no longer kept. A state may have come only at the end of its minute.
    SELECT cluster, job, attempt, state, seconds(time) + 59 FROM timeline_minutes WHERE job IN (SELECT job FROM pending)
),
keyed AS (
    SELECT concat_ws('/', cluster, job, attempt) AS key, state, t
    FROM measured
    WHERE t BETWEEN (SELECT min(ended) FROM pending) AND $until AND state <> 'unmeasured'
),
healthy AS (FROM keyed WHERE state IN ('working', 'underused')),
last_seen AS (SELECT key, max(t) AS t FROM keyed GROUP BY key),
asked AS (SELECT *, ended + $recovery_s AS due, concat_ws('/', cluster, job, attempt) AS key FROM pending),
otherwise AS (SELECT key, cause, t FROM keyed JOIN (SELECT DISTINCT key, cause FROM asked) USING (key) WHERE state <> cause),
moved AS (
    SELECT number, still.t
    FROM asked
    ASOF JOIN otherwise AS began ON asked.key = began.key AND asked.cause = began.cause AND began.t >= ended
    ASOF JOIN otherwise AS still ON asked.key = still.key AND asked.cause = still.cause AND still.t >= began.t + $recovery_s
)
SELECT number, healthy.t AS healthy, moved.t AS moved_on, last_seen.t >= due AS seen, seconds(jobs.end_time) AS job_end
FROM asked
ASOF LEFT JOIN healthy ON asked.key = healthy.key AND healthy.t >= due
LEFT JOIN moved USING (number)
LEFT JOIN last_seen ON asked.key = last_seen.key
LEFT JOIN jobs USING (cluster, job, attempt)
