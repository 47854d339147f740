-- Books each allocated GPU-millisecond once, by minute. `verdicts` holds the state of each job's seconds.

WITH near AS NOT MATERIALIZED (FROM gpu_work WHERE t > getvariable('book_from') - getvariable('longest_gap_s') - 2),
bracketed AS (
    -- A short gap takes after the seconds around it.
    SELECT
        t, node, job, share_ms, used, assumed,
        min(t) FILTER (measured) OVER onward - max(t) FILTER (measured) OVER so_far - 1 AS unmeasured_s,
        min(t) FILTER (NOT assumed) OVER onward - max(t) FILTER (NOT assumed) OVER so_far - 1 AS unseen_s
    FROM near SEMI JOIN (SELECT holding FROM near WHERE assumed OR NOT measured) USING (holding)
    WINDOW
        onward AS (PARTITION BY holding ORDER BY t ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING),
        so_far AS (PARTITION BY holding ORDER BY t ROWS UNBOUNDED PRECEDING)
    QUALIFY assumed OR NOT measured
),
held AS (
    SELECT t, node, job, 1 AS gpus, share_ms, used, unmeasured_s <= getvariable('longest_gap_s') AS in_sight
    FROM bracketed
    WHERE unseen_s <= getvariable('longest_gap_s')
    UNION ALL
    SELECT t, node, job, plain_in_use, 1000, true, true FROM job_nodes WHERE plain_in_use > 0
    UNION ALL
    SELECT t, node, job, plain_spare, 1000, false, true FROM job_nodes WHERE plain_spare > 0
),
judged AS (
    SELECT
        t // 60 * 60 AS time, node, job, gpus, share_ms,
        state IS NOT NULL AND in_sight AS known,
        -- A GPU that the job leaves empty is idle whatever its others do, unless a fault has stopped them all.
        NOT used AND state <> 'startup' AND lost < 0.9 AS spare,
        CASE WHEN known IS NOT TRUE THEN 'unmeasured' WHEN spare THEN 'idle' ELSE state END AS booked_state,
        if(known AND NOT spare, round(lost * share_ms)::BIGINT, share_ms) AS booked_ms,
        second_cause, least(round(second_lost * share_ms)::BIGINT, share_ms - booked_ms) AS second_ms
    FROM held LEFT JOIN verdicts USING (job, t)
    WHERE t >= getvariable('book_from') AND t < getvariable('book_until')
),
summed AS (
    SELECT
        time, job, node, booked_state, second_cause,
        sum(gpus * booked_ms) AS first_ms, sum(gpus * second_ms) AS added_ms, sum(gpus * share_ms) AS held_ms
    FROM judged
    GROUP BY ALL
),
-- With no scheduler to ask, a long silence is booked when it ends with the same job on the GPU.
silences AS (
    SELECT t, node, job, share_ms, t - unseen_s AS since, unnest(range(since // 60 * 60, t, 60)) AS minute
    FROM arrivals
    WHERE held_before AND NOT is_scheduled AND t >= getvariable('settled')
),
entries AS (
    SELECT time, job, node, booked_state AS state, first_ms AS gpu_ms FROM summed
    UNION ALL
    SELECT time, job, node, second_cause, added_ms FROM summed
    UNION ALL
    SELECT time, job, node, 'working', held_ms - first_ms - added_ms FROM summed
    UNION ALL
    SELECT minute, job, node, 'unmeasured', (least(t, minute + 60) - greatest(since, minute)) * share_ms FROM silences
),
totals AS (SELECT time, job, node, state, sum(gpu_ms)::BIGINT AS gpu_ms FROM entries WHERE gpu_ms > 0 GROUP BY ALL),
granted AS (SELECT job, node, min(granted_node) AS granted_node FROM job_nodes WHERE granted_node <> node GROUP BY ALL)
SELECT time, job, coalesce(granted_node, node) AS node, state, gpu_ms FROM totals LEFT JOIN granted USING (job, node)
