-- The day's rows for each table of results. `verdicts` has the spells that are stalls.

CREATE OR REPLACE TEMP TABLE judged AS
SELECT
    minutes.id, t, progress, CASE WHEN starts THEN 'startup' ELSE coalesce(cause, 'working') END AS state,
    if(state = 'working', 0, round(loss * 60000))::BIGINT AS lost_ms
FROM minutes LEFT JOIN verdicts ON verdicts.id = minutes.id AND t >= start_time AND t < end_time;

CREATE OR REPLACE TEMP TABLE attempts AS SELECT DISTINCT id, cluster, job, attempt FROM seats;

CREATE OR REPLACE TEMP TABLE new_ledger AS
WITH entries AS (
    SELECT id, t, node, if(used OR state = 'startup', state, 'idle') AS state, gpus * if(used, lost_ms, 60000) AS gpu_ms
    FROM seats JOIN judged USING (id, t)
    UNION ALL
    SELECT id, t, node, 'working', gpus * (60000 - lost_ms) FROM seats JOIN judged USING (id, t) WHERE used
)
SELECT t AS time, cluster, job, attempt, node, state, sum(gpu_ms)::BIGINT AS gpu_ms
FROM entries JOIN attempts USING (id)
WHERE gpu_ms > 0
GROUP BY ALL;

CREATE OR REPLACE TEMP VIEW new_ledger_hours AS
SELECT time // 3600 * 3600 AS time, cluster, job, attempt, node, state, sum(gpu_ms)::BIGINT AS gpu_ms
FROM new_ledger GROUP BY ALL;

CREATE OR REPLACE TEMP VIEW new_ledger_days AS
SELECT time // 86400 * 86400 AS time, cluster, job, attempt, node, state, sum(gpu_ms)::BIGINT AS gpu_ms
FROM new_ledger GROUP BY ALL;

CREATE OR REPLACE TEMP VIEW new_timeline_minutes AS
SELECT
    t AS time, cluster, job, attempt, state, 60 AS seconds,
    round(coalesce(judged.progress, (state = 'working')::INT), 3) AS progress,
    round(coalesce(judged.progress, (state = 'working')::INT), 3) AS progress_min
FROM judged JOIN attempts USING (id);

CREATE OR REPLACE TEMP VIEW new_job_gpus AS
SELECT min(t) AS time, cluster, job, attempt, reported_node AS node, gpu, origin
FROM seats WHERE gpu IS NOT NULL AND (busy >= 0.02 OR NOT used) GROUP BY ALL;

CREATE OR REPLACE TEMP VIEW new_stalls AS FROM verdicts JOIN attempts USING (id);
