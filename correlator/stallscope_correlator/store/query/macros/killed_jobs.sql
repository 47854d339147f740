-- The attempts that the infrastructure ended in a range, with bounds on the GPU time that must be spent again.
CREATE OR REPLACE MACRO killed_jobs(since, until) AS TABLE
WITH killed AS (
    FROM query(format('FROM _failures({}::BIGINT, {}::BIGINT)', _ms(since), _ms(until)))
    WHERE blame = 'infrastructure' AND gpu_hours > 0
),
its_stalls AS (
    SELECT cluster, job, attempt, cause, stalls.start_time, stalls.end_time, lost_gpu_seconds,
        stalls.end_time < killed.end_time AND NOT ongoing AS is_finished,
        stalls.end_time >= killed.end_time - INTERVAL 2 MINUTE AND cause <> 'checkpoint' AS is_final
    FROM killed JOIN stalls USING (cluster, job, attempt)
),
-- A checkpoint that was still being written at the end may or may not have been saved.
saved AS (
    SELECT
        cluster, job, attempt, max(end_time) FILTER (cause = 'checkpoint' AND is_finished) AS checkpoint_time,
        max(end_time) FILTER (cause = 'checkpoint') AS last_write_time,
        sum(lost_gpu_seconds) FILTER (is_final) / 3600 AS final_stall_hours
    FROM its_stalls
    GROUP BY ALL
),
booked AS (
    SELECT
        cluster, job, attempt, sum(gpu_ms) FILTER (state <> 'unmeasured') / 3.6e6 AS measured_hours,
        sum(gpu_ms) FILTER (state = 'startup') / 3.6e6 AS startup_hours,
        lead(startup_hours) OVER (PARTITION BY cluster, job ORDER BY attempt) AS next_startup_hours
    -- Whole days, from 90 before the range to a week after it.
    FROM query(_macro_call('_booked', greatest(_ms(since) // 86400000 - 90, 0) * 86400000, (_ms(until) // 86400000 + 8) * 86400000, NULL))
    WHERE job IN (SELECT job FROM killed)
    GROUP BY cluster, job, attempt
),
sized AS (
    SELECT
        *, gpu_hours / (epoch(end_time) - epoch(start_time)) AS hours_per_s,
        coalesce(next_startup_hours, startup_hours) AS restart_gpu_hours,
        -- A service has no work to repeat. Where much of a job was not measured, a later checkpoint may have been missed.
        if(kind = 'service', 0, hours_per_s * (epoch(end_time) - epoch(coalesce(checkpoint_time, start_time)))) AS most,
        if(measured_hours >= 0.9 * gpu_hours, hours_per_s * (epoch(end_time) - epoch(last_write_time)), 0) AS fewest
    FROM killed LEFT JOIN saved USING (cluster, job, attempt) LEFT JOIN booked USING (cluster, job, attempt)
)
SELECT
    cluster, job, attempt, owner, team, "partition", qos, coalesce(models.gpu_model, sized.gpu_model) AS gpu_model,
    start_time, end_time, preceded_by, node, gpu_hours, checkpoint_time, restart_gpu_hours,
    coalesce(final_stall_hours, 0) AS in_ledger_gpu_hours,
    -- A job that starts from nothing loses its first start-up, which is in `gpu_hours`, and not the second as well.
    least(greatest(least(coalesce(fewest, 0), most), in_ledger_gpu_hours) + coalesce(restart_gpu_hours, 0), gpu_hours)
        AS lost_at_least_gpu_hours,
    least(greatest(most, in_ledger_gpu_hours) + coalesce(restart_gpu_hours, 0), gpu_hours) AS lost_at_most_gpu_hours
FROM sized LEFT JOIN _node_models() AS models USING (host)
