-- How each job's GPUs and nodes differ from each other. One second catches each at another point of a step, so every
-- GPU is first averaged over its last six. After a gap it has too few of them to be compared.

CREATE OR REPLACE TEMP TABLE peer_signals AS
WITH smooth AS (
    SELECT job, t, node, card, place, avg(sm_active) OVER lately AS activity, avg(busy) OVER lately AS busy
    FROM gpu_work
    WHERE measured AND used AND t >= getvariable('start') - 5
    WINDOW lately AS (PARTITION BY holding ORDER BY t RANGE 5 PRECEDING)
    QUALIFY t >= getvariable('start') AND count(*) OVER lately >= 4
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
        job, t, node, avg(activity) AS mean_activity, avg(busy) AS busy,
        count(*) <= max(room) AND min(numa_node) < max(numa_node) AS split,
        -- One node's GPUs are read at one instant, so a lead among them is never an artefact of the clocks.
        1 - max(activity, 2)[2] / nullif(max(activity), 0) AS inner_lead,
        arg_max(place, (coalesce(activity, 0), place)) AS inner_leader
    FROM smooth LEFT JOIN sockets USING (card)
    GROUP BY job, t, node
),
by_node AS (
    SELECT
        job, t,
        1 - max(mean_activity, 2)[2] / nullif(max(mean_activity), 0) AS node_lead,
        arg_max(node, (coalesce(mean_activity, 0), node)) AS busiest_node,
        arg_min(node, (coalesce(busy, 1), node)) AS idlest_node,
        arg_min(split::INT, (coalesce(busy, 1), node)) AS numa_split,
        -- What every node has, such as a first GPU with more to do, singles out none.
        max(inner_lead) - max(inner_lead, 2)[2] AS lead_in_node,
        arg_max(inner_leader, (coalesce(inner_lead, 0), node)) AS leader_in_node
    FROM nodes
    GROUP BY job, t
),
by_gpu AS (
    SELECT
        job, t,
        1 - max(activity, 2)[2] / nullif(max(activity), 0) AS lead_in_job,
        arg_max(place, (coalesce(activity, 0), place)) AS leader_in_job,
        max(activity) - quantile_disc(activity, 0.5) AS busiest_excess,
        1 - avg(activity) / nullif(quantile_disc(activity, 0.95), 0) AS activity_gap,
        quantile_disc(busy, 0.6) AS usual_busy,
        usual_busy - min(busy) AS busy_gap,
        arg_min(place, (coalesce(busy, 1), place)) AS idlest_gpu
    FROM smooth
    GROUP BY job, t
)
SELECT
    * EXCLUDE (lead_in_job, leader_in_job, lead_in_node, leader_in_node),
    greatest(lead_in_job, lead_in_node) AS busiest_lead,
    if(lead_in_node > lead_in_job, leader_in_node, leader_in_job) AS busiest_gpu
FROM by_gpu JOIN by_node USING (job, t);
