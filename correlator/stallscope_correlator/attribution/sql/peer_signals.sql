-- How each job's GPUs and nodes differ from each other. One second catches each at another point of a step, so every
-- GPU is first averaged over its last six.

CREATE OR REPLACE TEMP TABLE peer_signals AS
WITH smooth AS (
    SELECT job, t, node, card, place, avg(sm_active) OVER lately AS activity, avg(busy) OVER lately AS busy
    FROM gpu_work
    WHERE measured AND used AND t >= getvariable('start') - 5
    WINDOW lately AS (PARTITION BY holding ORDER BY t RANGE 5 PRECEDING)
    QUALIFY t >= getvariable('start')
),
sockets AS (
    SELECT hash(gpu) AS card, numa_node, count(*) OVER (PARTITION BY node, numa_node) AS room
    FROM (
        SELECT DISTINCT ON (device) node, device AS gpu, numa_node FROM pci_device WHERE kind = 'gpu'
        ORDER BY device, t DESC
    )
),
nodes AS (
    SELECT
        job, t, node, avg(activity) AS activity, avg(busy) AS busy,
        count(*) <= max(room) AND min(numa_node) < max(numa_node) AS split
    FROM smooth LEFT JOIN sockets USING (card)
    GROUP BY job, t, node
),
by_node AS (
    SELECT
        job, t,
        1 - max(activity, 2)[2] / nullif(max(activity), 0) AS node_lead,
        arg_max(node, (coalesce(activity, 0), node)) AS busiest_node,
        arg_min(node, (coalesce(busy, 1), node)) AS idlest_node,
        arg_min(split::INT, (coalesce(busy, 1), node)) AS numa_split
    FROM nodes
    GROUP BY job, t
),
by_gpu AS (
    SELECT
        job, t,
        1 - max(activity, 2)[2] / nullif(max(activity), 0) AS busiest_lead,
        max(activity) - quantile_disc(activity, 0.5) AS busiest_excess,
        1 - avg(activity) / nullif(quantile_disc(activity, 0.95), 0) AS activity_gap,
        quantile_disc(busy, 0.6) AS usual_busy,
        usual_busy - min(busy) AS busy_gap,
        arg_max(place, (coalesce(activity, 0), place)) AS busiest_gpu,
        arg_min(place, (coalesce(busy, 1), place)) AS idlest_gpu
    FROM smooth
    GROUP BY job, t
)
SELECT * FROM by_gpu JOIN by_node USING (job, t);
