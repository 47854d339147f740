-- For the job that each of some incidents hit worst: how long its last hang lasted, and its checkpoints before that.
--: tables = ["incident_jobs", "stalls"]
WITH worst AS (
    FROM incident_jobs
    WHERE list_contains($ids, incident) AND gpus > 0
    QUALIFY row_number() OVER (PARTITION BY incident ORDER BY lost_gpu_seconds DESC, job) = 1
),
own AS (
    SELECT incident, cause, stalls.start_time, seconds(stalls.end_time) - seconds(stalls.start_time) AS length_s
    FROM worst JOIN stalls ON stalls.job = worst.job AND stalls.cluster IS NOT DISTINCT FROM worst.cluster
    WHERE stalls.start_time < last_time AND seconds(stalls.start_time) >= seconds(first_time) - $back_s
)
SELECT
    incident,
    arg_max(length_s, start_time) FILTER (cause = 'hang') AS hung_s,
    count(*) FILTER (cause = 'checkpoint') AS checkpoints,
    quantile_disc(length_s, 0.5) FILTER (cause = 'checkpoint') AS usual_s,
    max(length_s) FILTER (cause = 'checkpoint') AS longest_s
FROM own
GROUP BY incident
HAVING hung_s IS NOT NULL
