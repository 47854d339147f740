-- The jobs of some incidents, the worst hit first.
WITH hit AS (
    FROM incident_jobs
    WHERE list_contains($ids, incident) AND gpus > 0
    QUALIFY cluster IS NOT NULL OR count(cluster) OVER (PARTITION BY incident, job) = 0
)
SELECT
    incident, cluster, job, attempt, shown_as, name, owner, team, gpu_model, hit.gpus, lost_gpu_seconds,
    seconds(first_time) AS first_time, seconds(last_time) AS last_time
FROM hit LEFT JOIN jobs USING (cluster, job, attempt)
ORDER BY lost_gpu_seconds DESC, job
