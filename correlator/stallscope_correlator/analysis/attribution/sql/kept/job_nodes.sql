-- The GPUs that each job held on each node in each second. A plain one was both seen to be the job's and measured.

WITH counted AS (
    SELECT
        t, job, node, count(*) AS held, count(*) FILTER (used) AS in_use,
        count(*) FILTER (is_plain AND used) AS plain_in_use, count(*) FILTER (is_plain AND NOT used) AS plain_spare
    FROM (SELECT *, measured AND NOT assumed AS is_plain FROM gpu_work WHERE t >= getvariable('read_from'))
    GROUP BY t, job, node
),
granted AS (SELECT job, node, min(granted_node) AS granted_node FROM seats GROUP BY job, node)
SELECT * FROM counted LEFT JOIN granted USING (job, node)
