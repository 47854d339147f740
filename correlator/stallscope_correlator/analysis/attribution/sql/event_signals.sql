-- Events that can stop a job. Each stands for 30 s, because the GPUs may take that long to run out of work.

CREATE OR REPLACE TEMP TABLE event_signals AS
WITH standing AS (
    SELECT
        node, gpu, cgroup, kind, t AS happened, unnest(range(t, t + 30)) AS t,
        concat_ws(': ', concat_ws(' ', kind, code), meaning) || coalesce('; first action: ' || action, '') AS story
    FROM event
    -- What was in the log before the agent came belongs to earlier jobs.
    WHERE coalesce(age_ms, 0) < 30000 AND (kind = 'oom_kill' OR (layer = 'hardware' AND severity = 'critical'))
),
hits AS (
    -- The fault may take the job's process off the GPU at once.
    SELECT DISTINCT job, standing.t, story, place, kind
    FROM standing JOIN gpu_work AS held ON held.node = standing.node AND held.t BETWEEN happened - 3 AND happened
    WHERE kind <> 'oom_kill' AND (standing.gpu = held.gpu OR (standing.gpu IS NULL AND kind = 'sxid'))
    UNION ALL BY NAME
    SELECT job, t, kind
    FROM standing JOIN new_workloads USING (node, t)
    WHERE kind = 'oom_kill' AND starts_with(cgroup || '/', workload || '/')
)
SELECT
    job, t,
    max((kind <> 'oom_kill')::INT) AS hardware_event,
    max((kind = 'oom_kill')::INT) AS oom_killed,
    arg_min(story, (story, place)) AS event,
    arg_min(if(kind = 'sxid', regexp_replace(place, '^GPU \S+', 'an NVSwitch'), place), (story, place)) AS event_place
FROM hits
GROUP BY job, t;
