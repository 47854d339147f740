-- The job that has taken much of a part's traffic, in `flows`, since the trouble began.

WITH per_node AS (
    SELECT
        node,
        coalesce(sum(amount) FILTER (t >= $since) / count(DISTINCT t) FILTER (t >= $since), 0) AS now,
        coalesce(sum(amount) FILTER (t < $began - 5) / count(DISTINCT t) FILTER (t < $began - 5), 0) AS before
    FROM flows
    WHERE t >= $began - 25 AND t < $until
    GROUP BY node
),
tenants AS (SELECT node, mode(job ORDER BY job) AS job FROM gpu_work WHERE t >= $since AND t < $until GROUP BY node),
per_job AS (
    SELECT job, sum(now) AS now, sum(before) AS before, sum(now) / sum(sum(now)) OVER () AS share
    FROM per_node LEFT JOIN tenants USING (node)
    GROUP BY job
)
SELECT job, share FROM per_job WHERE job IS NOT NULL AND share >= 0.25 AND now >= 2 * before ORDER BY now DESC, job
