-- Who is on a node's GPUs seldom changes. Each of its seconds points to the first that was just like it, its layout,
-- and only that one is worked out. Telemetry is visible here as views with `t`, the second that a row describes.

-- Nobody can list the processes of a GPU that is lost, but a job may hold it all the same.
CREATE OR REPLACE TEMP VIEW gpu_looks AS
SELECT node, t, gpu, workload FROM gpu_holder UNION ALL SELECT node, t, gpu, NULL FROM gpu WHERE lost = 1;

CREATE OR REPLACE TEMP TABLE node_looks AS
WITH seen AS (SELECT node, t, sum(hash(gpu, workload)) AS fingerprint FROM gpu_looks GROUP BY node, t),
changes AS (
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
)
SELECT *, _cgroup_name(node, workload) AS cgroup_name FROM found;
