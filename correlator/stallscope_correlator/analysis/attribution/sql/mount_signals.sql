-- The network and parallel file systems that each job uses, in each second.

CREATE OR REPLACE TEMP TABLE mount_signals AS
WITH listed AS (
    -- A listing comes every 10 s, and stands a little longer.
    SELECT DISTINCT job, t, node, file_system, has_counters
    FROM new_workloads
    JOIN (SELECT node, workload, file_system, has_counters, unnest(range(t, t + 15)) AS t FROM job_mount)
        USING (node, workload, t)
),
readings AS (
    SELECT
        node, t, file_system, hung, share(wait_ms, interval_ms) AS waiting, per_s(operations, interval_ms) AS rate,
        mib_per_s(written_kib, interval_ms) AS written
    FROM mount
    UNION ALL BY NAME
    SELECT node, unnest(range(t, t + 6)) AS t, file_system, hung FROM mount_space WHERE hung = 1
),
used AS (
    SELECT job, t, node, file_system, has_counters, hung, waiting, rate, written, 1 AS own
    FROM listed LEFT JOIN readings USING (node, t, file_system)
    UNION ALL BY NAME
    -- Where the agent may not see a job's files, any mount of the node could be the job's.
    SELECT job, t, node, file_system, hung, waiting, rate, written, 0 AS own
    FROM new_nodes ANTI JOIN listed USING (job, t, node) JOIN readings USING (node, t)
),
slowest_targets AS (
    SELECT node, t, file_system, arg_max(target, (coalesce(healthy = 0, false), coalesce(wait_ms, 0), target)) AS target
    FROM mount_target
    GROUP BY node, t, file_system
),
ranked AS (
    SELECT *, (coalesce(hung, 0), coalesce(waiting, -1), file_system, node) AS trouble
    FROM used LEFT JOIN slowest_targets USING (node, t, file_system)
)
SELECT
    job, t,
    max(hung) AS mount_hung,
    max(waiting) AS mount_waiting,
    arg_max(rate, waiting) AS mount_operations,
    max(written) AS mount_written_mib,
    min(own) AS mounts_are_own,
    max(1 - has_counters) AS uncounted_mount,
    arg_max(file_system, trouble) AS mount,
    arg_max_null(target, trouble) AS mount_target
FROM ranked
GROUP BY job, t;
