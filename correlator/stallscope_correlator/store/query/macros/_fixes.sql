-- `fixes`, given the range's `data_spans` and `killed_jobs` as relations, so that reports can share them.
CREATE OR REPLACE MACRO _fixes(since, until, only_clusters, with_data, killed) AS TABLE
WITH hours AS (
    SELECT
        sum(epoch(end_time) - epoch(start_time)) FILTER (kind = 'measured') / 3600 AS measured_h,
        sum(epoch(end_time) - epoch(start_time)) FILTER (kind = 'recorded') / 3600 AS recorded_h
    FROM query_table(with_data)
),
used AS (
    FROM team_usage(since, until) WHERE state <> 'unmeasured' AND _is_selected(cluster, coalesce(only_clusters, ['*']))
),
remedies(fix, states) AS (
    VALUES ('storage', ['storage']), ('network', ['network']), ('cooling', ['thermal']), ('power', ['power']),
        ('faulty hardware', ['hardware']), ('faster checkpoints', ['checkpoint']), ('ending idle jobs', ['idle']),
        ('busier jobs', ['underused']), ('tuning jobs', ['startup', 'cpu', 'memory', 'imbalance']),
        ('unexplained losses', ['hang', 'straggler', 'unknown'])
),
gains AS (
    SELECT
        fix, sum(if(list_contains(states, state), gpu_ms, 0)) / 3.6e6 AS gpu_hours,
        sum(if(list_contains(states, state) AND chronic, gpu_ms, 0)) / 3.6e6 AS chronic_gpu_hours, true AS is_measured
    FROM remedies, used
    GROUP BY fix
    HAVING fix <> 'busier jobs' OR gpu_hours > 0  -- Rules before 5 did not measure it, and `team_usage` cannot tell.
    UNION ALL
    SELECT 'fewer killed jobs', sum(lost_at_most_gpu_hours - in_ledger_gpu_hours), NULL, false
    FROM query_table(killed) WHERE _is_selected(cluster, coalesce(only_clusters, ['*']))
    UNION ALL
    SELECT unnest(['faster repairs', 'tighter scheduling']), unnest([sum(unavailable_ms), sum(fragmented_ms)]) / 3.6e6, NULL, false
    FROM capacity(since, until) WHERE _is_selected(cluster, coalesce(only_clusters, ['*']))
),
queue AS (
    -- Without any time of submission, the queue is unknown.
    SELECT
        if(count(submit_time) = 0, NULL, sum(gpus * greatest(
            least(epoch(coalesce(start_time, end_time, seen_time, submit_time)), _ms(until) / 1000)
            - greatest(epoch(submit_time), _ms(since) / 1000), 0
        )) / 3600) AS queued_gpu_hours
    FROM _jobs_in(since, until)
    WHERE submit_time IS NOT NULL AND NOT _is_held(start_time, reason) AND _is_selected(cluster, coalesce(only_clusters, ['*']))
)
SELECT
    fix,
    -- No scheduler could have started more than was queued.
    least(gpu_hours, if(fix = 'tighter scheduling', queued_gpu_hours, NULL)) AS gained_gpu_hours,
    gained_gpu_hours / if(is_measured, measured_h, recorded_h) AS gained_gpus, chronic_gpu_hours,
    queued_gpu_hours / recorded_h AS queued_gpus, 100 * gained_gpus / nullif(queued_gpus, 0) AS of_queue_pct
FROM gains, hours, queue
WHERE gpu_hours IS NOT NULL
ORDER BY gained_gpus DESC, fix
