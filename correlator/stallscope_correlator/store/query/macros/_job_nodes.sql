-- The nodes that a job held in a range, under their agents' names, and from when until when.
CREATE OR REPLACE MACRO _job_nodes(id, since, until) AS TABLE
WITH held AS (
    SELECT node, start_time, coalesce(end_time, 'infinity') AS end_time, gpus, workload
    FROM _files_grants(_ms(since) // 1000, _ms(until) // 1000)
    WHERE job = id AND start_time < until::TIMESTAMPTZ AND coalesce(end_time > since::TIMESTAMPTZ, true)
    UNION ALL
    SELECT node, min(time), max(time) + INTERVAL 1 MINUTE, NULL, NULL
    FROM _files_ledger(_ms(since) // 60000 * 60, _ms(until) // 1000)
    WHERE job = id AND cluster IS NULL AND _within(time, _ms(since) - 59999, _ms(until))
    GROUP BY node
)
SELECT
    agent.node, min(start_time) AS first_time, max(end_time) AS last_time, max(gpus) AS granted,
    list_append(list(workload), id) AS cgroup_names
FROM held JOIN _agents() AS agent ON host = short_name(held.node)
GROUP BY ALL
