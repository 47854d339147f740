-- Each look that an agent took at a GPU: the jobs on it, beside those at the look before.

CREATE OR REPLACE TEMP TABLE crowds AS
WITH seen AS (
    SELECT node, layout, gpu, list_distinct(list(job)) AS jobs, count(workload) > 0 AS used, min(origin) AS origin
    FROM (SELECT DISTINCT node, layout, gpu FROM holders) LEFT JOIN seating USING (node, layout, gpu)
    GROUP BY node, layout, gpu
    UNION ALL BY NAME
    SELECT node, t AS layout, gpu, jobs FROM last_looks WHERE t < getvariable('read_from')
)
SELECT *, row_number() OVER (ORDER BY node, layout, gpu) AS crowd, dense_rank() OVER (ORDER BY gpu) AS card FROM seen;

CREATE OR REPLACE TEMP TABLE occupants AS
SELECT card, t, crowd FROM node_looks JOIN crowds USING (node, layout)
UNION ALL
SELECT card, layout, crowd FROM crowds WHERE layout < getvariable('read_from');

CREATE OR REPLACE TEMP VIEW looks AS
WITH paired AS (
    SELECT t, crowd, t - lag(t) OVER by_gpu - 1 AS unseen_s, lag(crowd) OVER by_gpu AS crowd_before
    FROM occupants
    WINDOW by_gpu AS (PARTITION BY card ORDER BY t, crowd)
),
members AS (SELECT crowd, node, gpu, used, origin, unnest(jobs) AS job, 1000 // len(jobs) AS share_ms FROM crowds)
SELECT
    t, members.* EXCLUDE (crowd), unseen_s,
    earlier.job IS NOT NULL AND unseen_s <= getvariable('longest_silence_s') AS held_before
FROM paired
JOIN members USING (crowd)
LEFT JOIN members AS earlier ON earlier.crowd = crowd_before AND earlier.job = members.job
-- A GPU that two nodes report in one second counts once.
WHERE t >= getvariable('read_from') AND coalesce(unseen_s, 0) >= 0;
