-- Which GPUs of a layout are whose. A grant takes those that its own processes are on, then those that the scheduler
-- names, then any that are left. Processes on the rest are jobs that no scheduler vouches for.

CREATE OR REPLACE TEMP TABLE seating AS
WITH sitting AS (
    SELECT layout, seats.*
    FROM (SELECT DISTINCT node, layout FROM holders) JOIN seats USING (node)
    WHERE layout >= since AND layout < until
),
claims AS (
    SELECT DISTINCT node, layout, gpu, seat, whole_gpus, list_contains(named_gpus, gpu) AS is_named
    FROM holders JOIN sitting USING (node, layout)
    WHERE list_contains(cgroup_names, cgroup_name)
),
own AS (
    SELECT node, layout, gpu, seat, whole_gpus
    FROM claims
    QUALIFY whole_gpus = 0 OR row_number() OVER (PARTITION BY seat, layout ORDER BY is_named DESC, gpu) <= whole_gpus
),
spare AS (
    SELECT node, layout, gpu, count(workload) > 0 AS has_stranger
    FROM holders ANTI JOIN own USING (node, layout, gpu)
    GROUP BY node, layout, gpu
),
lacking AS (
    SELECT node, layout, seat, named_gpus, whole_gpus - count(gpu) AS missing
    FROM sitting LEFT JOIN own USING (node, layout, seat, whole_gpus)
    GROUP BY node, layout, seat, named_gpus, whole_gpus
),
named AS (
    SELECT node, layout, gpu, seat, missing
    FROM lacking JOIN spare USING (node, layout)
    WHERE list_contains(named_gpus, gpu)
    QUALIFY row_number() OVER (PARTITION BY seat, layout ORDER BY gpu) <= missing
),
queue AS (
    SELECT node, layout, seat, row_number() OVER (PARTITION BY node, layout ORDER BY seat) AS turn
    FROM (
        SELECT node, layout, seat, unnest(range(missing - count(gpu)))
        FROM lacking LEFT JOIN named USING (node, layout, seat, missing)
        GROUP BY node, layout, seat, missing
    )
),
leftovers AS (
    SELECT node, layout, gpu, row_number() OVER (PARTITION BY node, layout ORDER BY has_stranger, gpu) AS turn
    FROM spare ANTI JOIN named USING (node, layout, gpu)
),
seated AS (
    SELECT node, layout, gpu, seat, 'process' AS origin FROM own
    UNION ALL
    SELECT node, layout, gpu, seat, 'scheduler' FROM named
    UNION ALL
    SELECT node, layout, gpu, seat, 'inferred' FROM queue JOIN leftovers USING (node, layout, turn)
),
whole AS (
    SELECT seated.*, job
    FROM seated JOIN seats USING (node, seat)
    QUALIFY whole_gpus > 0 AND count(*) OVER (PARTITION BY node, layout, gpu) = 1
),
-- A process that outlasts its grant by moments, or that the two clocks put just before it, is no stranger.
handovers AS (
    SELECT node, layout, cgroup_name
    FROM holders JOIN seats USING (node)
    WHERE list_contains(cgroup_names, cgroup_name)
        AND layout >= since - getvariable('handover_s') AND layout < until + getvariable('handover_s')
    EXCEPT
    SELECT node, layout, unnest(cgroup_names) FROM sitting
)
SELECT node, layout, gpu, job, workload, origin FROM whole JOIN holders USING (node, layout, gpu)
UNION ALL
SELECT node, layout, gpu, cgroup_name, workload, 'process'
FROM holders ANTI JOIN seated USING (node, layout, gpu) ANTI JOIN handovers USING (node, layout, cgroup_name);
