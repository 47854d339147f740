-- GPUs that are installed, held and queued for, from one change to the next. So peaks are exact.
WITH nodes AS (
    $nodes
),
models AS (
    $models
),
spans AS (
    SELECT
        cluster, gpu_model, start_time AS since, known_until AS until,
        gpus AS installed, if(state = 'available', gpus, 0) AS available
    FROM nodes
    UNION ALL BY NAME
    SELECT
        cluster, coalesce(models.gpu_model, jobs.gpu_model) AS gpu_model, grants.start_time AS since,
        coalesce(grants.end_time, jobs.end_time, seen_time) AS until, grants.gpus AS running
    FROM grants LEFT JOIN jobs USING (cluster, job, attempt) LEFT JOIN models ON host = short_name(node)
    UNION ALL BY NAME
    SELECT cluster, gpu_model, submit_time AS since, coalesce(start_time, end_time, seen_time) AS until, gpus AS queued
    FROM jobs
    WHERE gpus > 0
        AND NOT (start_time IS NULL AND regexp_matches(coalesce(reason, ''), '^(Dependency|JobHeld|BeginTime)'))
),
clipped AS (
    SELECT * REPLACE (greatest(since, $since) AS since, least(until, $until) AS until)
    FROM spans
    WHERE since < until AND since < $until AND until > $since
),
periods AS ($periods),
changes AS (
    SELECT * EXCLUDE (since, until), unnest([since, until]) AS time, unnest([1, -1]) AS sign FROM clipped
    UNION ALL BY NAME
    FROM (SELECT DISTINCT cluster, gpu_model FROM clipped), (SELECT period AS time FROM periods UNION SELECT $until)
),
levels AS (
    SELECT
        $fleet, time,
        epoch(lead(time) OVER onwards) - epoch(time) AS seconds,
        round(sum(coalesce(sum(sign * COLUMNS('installed|available|running|queued')), 0)) OVER onwards, 6) AS '\0'
    FROM changes
    GROUP BY $fleet, time
    WINDOW onwards AS (PARTITION BY $fleet ORDER BY time)
),
ranked AS (
    SELECT
        *, running / nullif(installed, 0) AS share, if(installed > 0, seconds, 0) AS known_s,
        sum(known_s) OVER (PARTITION BY $by ORDER BY share) / nullif(sum(known_s) OVER (PARTITION BY $by), 0) AS rank
    FROM levels ASOF JOIN periods ON time >= period
    WHERE seconds > 0
)
SELECT
    $by,
    sum(installed * seconds) / nullif(sum(known_s), 0) AS installed_gpus,
    sum(available * seconds) / nullif(sum(known_s), 0) AS available_gpus,
    sum(running * seconds) / sum(seconds) AS running_gpus,
    sum(queued * seconds) / sum(seconds) AS queued_gpus,
    running_gpus + queued_gpus AS demand_gpus,
    max(running + queued) AS peak_demand_gpus,
    100 * sum(running * known_s) / nullif(sum(installed * seconds), 0) AS allocated_pct,
    100 * min(share) FILTER (rank >= 0.5) AS median_allocated_pct,
    100 * sum(if(running + queued > available, known_s, 0)) / nullif(sum(known_s), 0) AS time_short_pct,
    100 * sum(known_s) / sum(seconds) AS coverage_pct
FROM ranked
GROUP BY $by
HAVING peak_demand_gpus > 0 OR installed_gpus > 0
ORDER BY $period, demand_gpus DESC, $by
