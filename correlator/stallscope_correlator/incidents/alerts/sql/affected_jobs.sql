-- The jobs of some incidents, the worst hit first.
--: tables = ["incident_jobs", "jobs"]
SELECT
    incident, cluster, job, attempt, shown_as, name, owner, team, gpu_model, hit.gpus, lost_gpu_seconds,
    coalesce(stalled_seconds, seconds(last_time) - seconds(first_time)) AS stalled_seconds,
    seconds(first_time) AS first_time, seconds(last_time) AS last_time
FROM incident_jobs AS hit LEFT JOIN jobs USING (cluster, job, attempt)
WHERE list_contains($ids, incident) AND hit.gpus > 0
ORDER BY lost_gpu_seconds DESC, job
