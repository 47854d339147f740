-- Books each allocated GPU-millisecond once, by minute. `verdicts` holds the state of each job's seconds.

WITH patchy AS (SELECT DISTINCT gpu, job FROM gpu_work WHERE NOT measured),
bracketed AS (
    SELECT
        t, node, job, share_ms, used,
        min(t) FILTER (measured) OVER (by_gpu ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)
            - max(t) FILTER (measured) OVER (by_gpu ROWS UNBOUNDED PRECEDING) - 1 AS gap_s
    FROM gpu_work SEMI JOIN patchy USING (gpu, job)
    WINDOW by_gpu AS (PARTITION BY gpu, job ORDER BY t)
    UNION ALL
    SELECT t, node, job, share_ms, used, 0 FROM gpu_work ANTI JOIN patchy USING (gpu, job)
),
judged AS (
    SELECT
        t, node, job, share_ms,
        state IS NOT NULL AND gap_s <= getvariable('longest_gap_s') AS known,
        -- A GPU that the job leaves empty is idle whatever its others do, unless a fault has stopped them all.
        NOT used AND state <> 'startup' AND lost < 0.9 AS spare,
        CASE WHEN known IS NOT TRUE THEN 'unmeasured' WHEN spare THEN 'idle' ELSE state END AS booked_state,
        if(known AND NOT spare, round(lost * share_ms)::BIGINT, share_ms) AS booked_ms,
        second_cause, least(round(second_lost * share_ms)::BIGINT, share_ms - booked_ms) AS second_ms
    FROM bracketed LEFT JOIN verdicts USING (job, t)
    WHERE t >= getvariable('book_from') AND t < getvariable('book_until')
),
-- With no scheduler to ask, a long silence is booked when it ends with the same job on the GPU.
silences AS (
    SELECT t, node, job, share_ms, t - unseen_s AS since, unnest(range(since // 60 * 60, t, 60)) AS minute
    FROM allocations ANTI JOIN seats USING (job)
    WHERE held_before AND unseen_s > getvariable('longest_gap_s') AND t >= getvariable('start')
),
entries AS (
    SELECT t // 60 * 60 AS time, job, node, booked_state AS state, booked_ms AS gpu_ms FROM judged
    UNION ALL
    SELECT t // 60 * 60, job, node, second_cause, second_ms FROM judged
    UNION ALL
    SELECT t // 60 * 60, job, node, 'working', share_ms - booked_ms - second_ms FROM judged
    UNION ALL
    SELECT minute, job, node, 'unmeasured', (least(t, minute + 60) - greatest(since, minute)) * share_ms FROM silences
),
totals AS (SELECT time, job, node, state, sum(gpu_ms)::BIGINT AS gpu_ms FROM entries WHERE gpu_ms > 0 GROUP BY ALL)
SELECT time, job, coalesce(granted_node, node) AS node, state, gpu_ms
FROM totals LEFT JOIN (SELECT job, node, min(granted_node) AS granted_node FROM seats GROUP BY ALL) USING (job, node);
