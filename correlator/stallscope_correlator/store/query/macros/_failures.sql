-- The attempts that failed between two milliseconds, with the fault that came before. `blame` is NULL if none did.
-- Faults are joined to jobs by node and hour, so the work grows with their sum and not their product.
CREATE OR REPLACE MACRO _failures(lo, hi) AS TABLE
WITH ended AS (
    SELECT cluster, job, attempt, state, owner, team, start_time, end_time, exit_code, gpus, gpu_model, kind, "partition", qos
    FROM _files_jobs(lo // 1000, hi // 1000)
    WHERE state IN ('failed', 'requeued', 'timeout', 'node_fail', 'out_of_memory') AND start_time <= end_time
        AND _within(end_time, lo + 1, hi + 1)
),
node_sizes AS (
    SELECT short_name(node) AS host, max(gpus) AS installed
    FROM (
        SELECT node, gpus FROM node_states
        UNION ALL
        SELECT node, count(DISTINCT device) FROM versions WHERE what = 'gpu' GROUP BY node
    )
    GROUP BY ALL
),
held AS (
    SELECT
        cluster, job, attempt, ended.start_time, ended.end_time, short_name(node) AS host, grants.gpus, gpu_uuids,
        coalesce(workload, 'job_' || job) AS workload, replace(pod, '_', '-') AS pod,
        grants.gpus * epoch(coalesce(grants.end_time, ended.end_time) - coalesce(grants.start_time, ended.start_time))
            AS gpu_seconds
    FROM ended JOIN _files_grants(lo // 1000 - 86400, hi // 1000) AS grants USING (cluster, job, attempt)
),
-- The lowest rank wins: an application's errors often follow from the hardware's.
faults AS (
    SELECT
        time - to_milliseconds(coalesce(age_ms, 0)) AS time, node, gpu, cgroup,
        if(layer = 'application' OR kind = 'oom_kill', 'job', 'infrastructure') AS blame,
        if(blame = 'job', 4, 1) AS rank,
        concat_ws(': ', concat_ws(' ', kind, code), meaning) AS sign
    FROM _files_event(lo // 1000 - 3600, 2**37)
    -- Xid 45 is what any killed process leaves behind. A BMC's events are not about the node that polls it.
    WHERE kind = 'oom_kill' OR (layer = 'application' AND code IS DISTINCT FROM 45)
        OR (severity = 'critical' AND layer IN ('hardware', 'network', 'storage') AND NOT starts_with(kind, 'bmc_'))
    UNION ALL
    SELECT start_time, node, part, NULL, 'infrastructure', 2, summary
    FROM risks WHERE kind IN ('gpu_lost', 'uncorrected_errors')
    UNION ALL
    SELECT start_time, node, NULL, NULL, 'infrastructure', 3, concat_ws(': ', 'the node went down', reason)
    FROM node_states WHERE state = 'down'
),
-- A collective waits up to half an hour for a dead peer. A scheduler is slower than an agent to say what it saw.
fault_windows AS (
    SELECT
        *, short_name(node) AS host, time - to_seconds(if(rank = 3, 120, 10)) AS from_end,
        time + INTERVAL 35 MINUTE AS to_end,
        unnest(range(epoch_ms(from_end) // 3600000, epoch_ms(to_end) // 3600000 + 1)) AS hour
    FROM faults
),
on_nodes AS (
    SELECT
        cluster, job, attempt, time, sign, node,
        CASE
            WHEN cgroup IS NOT NULL THEN
                contains(cgroup || '/', '/' || workload || '/')
                OR coalesce(contains(replace(cgroup, '_', '-'), pod), false)
            WHEN gpu IS NOT NULL AND gpu_uuids IS NOT NULL THEN list_contains(gpu_uuids, gpu)
            WHEN (gpu IS NULL AND blame = 'infrastructure') OR gpus >= installed THEN true
        END AS its_own,
        -- On a shared node, it may have been a neighbour's.
        if(its_own, blame, 'unknown') AS verdict, if(its_own, rank, 6) AS place,
        if(gpu IS NULL, 'node', 'gpu') AS part_kind, coalesce(gpu, node) AS part
    FROM held JOIN fault_windows ON held.host = fault_windows.host AND epoch_ms(end_time) // 3600000 = hour
    LEFT JOIN node_sizes ON node_sizes.host = held.host
    WHERE end_time BETWEEN from_end AND to_end AND time >= start_time AND its_own IS NOT false
),
-- Stalls count if the job stood still at its end or, for a timeout, if one took a tenth of its time.
in_stalls AS (
    SELECT
        cluster, job, attempt, stalls.start_time AS time, concat_ws(': ', cause, summary) AS sign, culprits[1] AS node,
        CASE
            WHEN cause IN ('hardware', 'network', 'storage', 'thermal', 'power') THEN 'infrastructure'
            WHEN cause IN ('hang', 'straggler', 'unknown') THEN 'unknown'
        END AS verdict,
        if(verdict = 'unknown', 7, if(cause = 'hardware', 2, 5)) AS place, part_kind, part
    FROM ended JOIN stalls USING (cluster, job, attempt)
    WHERE verdict IS NOT NULL AND NOT chronic AND (
        (stalls.end_time >= ended.end_time - INTERVAL 2 MINUTE AND (lost_fraction >= 0.8 OR cause = 'hardware'))
        OR (state = 'timeout' AND lost_fraction * epoch(stalls.end_time - stalls.start_time)
            >= 0.1 * epoch(ended.end_time - ended.start_time))
    )
),
best AS (
    FROM (FROM on_nodes UNION ALL BY NAME FROM in_stalls)
    QUALIFY row_number() OVER (PARTITION BY cluster, job, attempt ORDER BY place, time, sign, part) = 1
),
sizes AS (
    SELECT cluster, job, attempt, count(DISTINCT host) AS nodes, min(host) AS host, sum(gpu_seconds) AS gpu_seconds
    FROM held GROUP BY ALL
)
SELECT
    ended.*, nodes, host, coalesce(gpu_seconds, gpus * epoch(end_time - start_time)) / 3600 AS gpu_hours,
    CASE state WHEN 'node_fail' THEN 'infrastructure' WHEN 'out_of_memory' THEN 'job' ELSE verdict END AS blame,
    sign AS preceded_by, time AS preceded_time, node,
    if(verdict = 'infrastructure' AND blame = verdict, part_kind, NULL) AS part_kind,
    if(verdict = 'infrastructure' AND blame = verdict, part, NULL) AS part
FROM ended LEFT JOIN best USING (cluster, job, attempt) LEFT JOIN sizes USING (cluster, job, attempt)
