-- Who is on a node's GPUs seldom changes. Each of its seconds points to the first that was just like it, its layout,
-- and only that one is worked out.

CREATE OR REPLACE TEMP TABLE node_looks AS
WITH changes AS (
    SELECT DISTINCT node, unnest([since - margin, since, until, until + margin]) AS changed
    FROM seats, (SELECT getvariable('handover_s') AS margin)
)
SELECT seen.node, t, min(t) OVER (PARTITION BY seen.node, fingerprint, changed) AS layout
FROM seen ASOF LEFT JOIN changes ON seen.node = changes.node AND t >= changed;

CREATE OR REPLACE TEMP TABLE holders AS
WITH found AS (
    SELECT DISTINCT node, t AS layout, gpu, workload
    FROM gpu_looks SEMI JOIN (SELECT node, t FROM node_looks WHERE t = layout) USING (node, t)
    WHERE gpu IS NOT NULL
),
named AS (SELECT *, _cgroup_name(node, workload) AS cgroup_name FROM (SELECT DISTINCT node, workload FROM found))
SELECT * FROM found LEFT JOIN named USING (node, workload);
