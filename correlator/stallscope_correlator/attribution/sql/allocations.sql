-- Who held each GPU in each second, and how many of its 1,000 ms. A short gap between two looks is filled.

CREATE OR REPLACE TEMP TABLE allocations AS
WITH spans AS (
    SELECT *, if(held_before AND unseen_s <= getvariable('longest_gap_s'), unseen_s, 0) AS filled_s FROM looks
)
SELECT * EXCLUDE (filled_s) REPLACE (unnest(range(t - filled_s, t + 1)) AS t) FROM spans;

CREATE OR REPLACE TEMP TABLE job_nodes AS
SELECT job, t, node, count(*) AS held, count(*) FILTER (used) AS used, bool_or(held_before) AS held_before
FROM allocations
WHERE t >= getvariable('start')
GROUP BY job, t, node;

CREATE OR REPLACE TEMP TABLE job_seconds AS
WITH scheduled AS (SELECT job, max(job_gpus) AS job_gpus, max(kind) AS kind FROM seats GROUP BY job)
SELECT
    job, t,
    NOT bool_or(held_before) AS begins,
    count(*) AS nodes,
    sum(used) / sum(held) AS in_use,
    sum(held) / max(job_gpus) AS coverage,
    max((kind IN ('service', 'interactive'))::INT) AS on_demand
FROM job_nodes LEFT JOIN scheduled USING (job)
GROUP BY job, t;

CREATE OR REPLACE TEMP TABLE job_workloads AS
SELECT job, t, node, workload
FROM node_looks
JOIN (SELECT DISTINCT node, layout, job, workload FROM seating WHERE workload IS NOT NULL) USING (node, layout)
WHERE t >= getvariable('start');
