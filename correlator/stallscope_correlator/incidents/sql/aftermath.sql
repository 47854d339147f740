-- What became of the job of each awaited stall from the time at which its recovery is `due`.
WITH measured AS (
    SELECT cluster, job, attempt, state, seconds(time) AS t FROM timeline WHERE job IN (SELECT job FROM awaited)
    UNION ALL
    -- These stand in for seconds that are no longer kept. A state may have come only at the end of its minute.
    SELECT cluster, job, attempt, state, seconds(time) + 59 FROM timeline_minutes WHERE job IN (SELECT job FROM awaited)
),
keyed AS (
    SELECT concat_ws('/', cluster, job, attempt) AS key, state, t
    FROM measured
    WHERE t BETWEEN (SELECT min(due) FROM awaited) AND $until AND state <> 'unmeasured'
),
healthy AS (FROM keyed WHERE state = 'working'),
last_seen AS (SELECT key, max(t) AS t FROM keyed GROUP BY key),
asked AS (SELECT *, concat_ws('/', cluster, job, attempt) AS key FROM awaited)
SELECT number, healthy.t AS healthy, last_seen.t >= due AS seen, seconds(jobs.end_time) AS job_end
FROM asked
ASOF LEFT JOIN healthy ON asked.key = healthy.key AND healthy.t >= due
LEFT JOIN last_seen ON asked.key = last_seen.key
LEFT JOIN jobs USING (cluster, job, attempt)
