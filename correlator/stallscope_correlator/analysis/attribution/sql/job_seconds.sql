-- Each job in each second that the trackers have not yet had.

CREATE OR REPLACE TEMP VIEW new_nodes AS SELECT job, t, node FROM job_nodes WHERE t >= getvariable('start');
CREATE OR REPLACE TEMP VIEW new_workloads AS FROM job_workloads WHERE t >= getvariable('start');

CREATE OR REPLACE TEMP TABLE job_seconds AS
WITH scheduled AS (SELECT job, max(job_gpus) AS job_gpus, max(kind) AS kind FROM seats GROUP BY job),
newcomers AS (SELECT job, t, count(*) AS new_gpus FROM arrivals WHERE NOT held_before GROUP BY job, t)
SELECT
    job, t,
    coalesce(max(new_gpus), 0) >= sum(held) AS begins,
    count(*) AS nodes,
    sum(job_nodes.in_use) / sum(held) AS in_use,
    sum(held) / max(job_gpus) AS coverage,
    max((kind IN ('service', 'interactive'))::INT) AS on_demand
FROM job_nodes LEFT JOIN scheduled USING (job) LEFT JOIN newcomers USING (job, t)
WHERE t >= getvariable('start')
GROUP BY job, t;
