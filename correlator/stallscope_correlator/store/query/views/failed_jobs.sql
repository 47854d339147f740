-- Each attempt that failed, with what is to blame. With no fault in sight, it is the job if all its nodes were measured.
WITH failures AS (FROM _failures(0::BIGINT, 100_000_000_000_000)),
watched AS (
    SELECT cluster, job, attempt, count(DISTINCT booked.node) AS watched_nodes
    FROM failures JOIN stored.ledger AS booked USING (cluster, job, attempt)
    WHERE booked.state <> 'unmeasured' AND time > end_time - INTERVAL 2 MINUTE
    GROUP BY ALL
)
SELECT
    cluster, job, attempt, state, owner, team, start_time, end_time, exit_code, gpu_hours,
    coalesce(blame, if(state <> 'requeued' AND watched_nodes >= nodes, 'job', 'unknown')) AS blame,
    preceded_by, preceded_time, node, part_kind, part
FROM failures LEFT JOIN watched USING (cluster, job, attempt)
