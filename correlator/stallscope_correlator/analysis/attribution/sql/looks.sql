-- Each look that an agent took at a GPU: the jobs on it, beside those at the look before.

CREATE OR REPLACE TEMP TABLE crowds AS
WITH found AS (
    SELECT node, layout, gpu, list_distinct(list(job)) AS jobs, count(workload) > 0 AS used, min(origin) AS origin
    FROM (SELECT DISTINCT node, layout, gpu FROM holders) LEFT JOIN seating USING (node, layout, gpu)
    GROUP BY node, layout, gpu
    UNION ALL BY NAME
    SELECT node, t AS layout, gpu, jobs, used FROM last_looks WHERE t < getvariable('read_from')
)
SELECT *, hash(gpu) AS card, hash(node, layout, gpu) AS crowd, hash(list_sort(jobs)) AS tenants FROM found;

CREATE OR REPLACE TEMP TABLE looks AS
WITH taken AS (
    SELECT card, t, crowd, tenants FROM node_looks JOIN crowds USING (node, layout)
    UNION ALL
    SELECT card, layout, crowd, tenants FROM crowds WHERE layout < getvariable('read_from')
)
SELECT
    t, crowd, lead(t) OVER by_gpu AS next_t, t - lag(t) OVER by_gpu - 1 AS unseen_s,
    lag(crowd) OVER by_gpu AS crowd_before,
    tenants IS DISTINCT FROM lag(tenants) OVER by_gpu OR unseen_s > getvariable('longest_gap_s') AS is_news
FROM taken
WINDOW by_gpu AS (PARTITION BY card ORDER BY t, crowd);

CREATE OR REPLACE TEMP TABLE tenancies AS
SELECT *, hash(gpu, job) AS holding
FROM (SELECT crowd, card, node, gpu, used, origin, unnest(jobs) AS job, 1000 // len(jobs) AS share_ms FROM crowds);
