-- How often jobs of each size should write a checkpoint, by Young's formula and the site's own rate of killed jobs.
CREATE OR REPLACE MACRO checkpoint_intervals(since, until, unseen_checkpoint_s := 60) AS TABLE
WITH attempts AS (
    SELECT cluster, job, attempt, (2 ** ceil(log2(greatest(gpus, 1))))::BIGINT AS up_to_gpus, hours
    FROM (
        SELECT cluster, job, attempt, sum(gpus * (end_ms - start_ms)) / 3.6e6 AS hours
        FROM _granted(_ms(since), _ms(until)) GROUP BY ALL
    ) JOIN _jobs_in(since, until) USING (cluster, job, attempt)
    WHERE hours > 0
),
sizes AS (SELECT up_to_gpus, count(*) AS jobs, sum(hours) AS gpu_hours FROM attempts GROUP BY ALL),
written AS (
    SELECT up_to_gpus, median(seconds) AS seconds, median(every_s) AS every_s
    FROM (
        SELECT
            up_to_gpus, epoch(end_time) - epoch(start_time) AS seconds,
            epoch(start_time) - epoch(lag(end_time) OVER (PARTITION BY cluster, job, attempt ORDER BY start_time)) AS every_s
        FROM _stalls_in(since, until) JOIN attempts USING (cluster, job, attempt)
        WHERE cause = 'checkpoint' AND NOT ongoing
    )
    GROUP BY ALL
),
site AS (
    SELECT count(*) AS site_kills
    FROM query(format('FROM _failures({}::BIGINT, {}::BIGINT)', _ms(since), _ms(until)))
    WHERE blame = 'infrastructure' AND gpu_hours > 0
)
SELECT
    up_to_gpus, jobs, gpu_hours, site_kills,
    3600 * sum(gpu_hours) OVER () / nullif(site_kills, 0) / up_to_gpus AS between_kills_s,
    coalesce(seconds, unseen_checkpoint_s)::DOUBLE AS checkpoint_s, if(seconds IS NULL, 'assumed', 'measured') AS basis,
    every_s AS usual_interval_s, sqrt(2 * checkpoint_s * between_kills_s) AS best_interval_s,
    -- The time spent writing, and half an interval for each kill. It holds while both are small.
    100 * (checkpoint_s / nullif(usual_interval_s, 0) + usual_interval_s / 2 / between_kills_s) AS usual_loss_pct,
    200 * checkpoint_s / nullif(best_interval_s, 0) AS best_loss_pct
FROM sizes LEFT JOIN written USING (up_to_gpus), site
ORDER BY up_to_gpus DESC
