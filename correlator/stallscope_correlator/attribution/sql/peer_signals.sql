-- How each job's nodes differ from each other in each second.

CREATE OR REPLACE TEMP TABLE peer_signals AS
WITH numa AS (
    SELECT gpu, numa_node, count(*) OVER (PARTITION BY node, numa_node) AS room
    FROM (SELECT DISTINCT ON (device) node, device AS gpu, numa_node FROM pci_device WHERE kind = 'gpu' ORDER BY device, t DESC)
),
per_node AS (
    SELECT
        job, t, node,
        avg(sm_active) AS activity,
        avg(busy) AS busy,
        count(*) FILTER (busy < 0.1) AS idle_gpus,
        count(*) <= max(room) AND min(numa_node) < max(numa_node) AS split
    FROM gpu_work LEFT JOIN numa USING (gpu)
    WHERE measured AND t >= getvariable('start')
    GROUP BY job, t, node
)
SELECT
    job, t,
    1 - max(activity, 2)[2] / nullif(max(activity), 0) AS node_lead,
    sum(idle_gpus) AS idle_gpus,
    max(split::INT) AS numa_split,
    arg_max(node, (coalesce(activity, 0), node)) AS busiest_node,
    arg_min(node, (coalesce(busy, 1), node)) AS idlest_node,
    min(node) FILTER (split) AS split_node
FROM per_node
GROUP BY job, t;
