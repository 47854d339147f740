-- A job that was stalled before its scheduler vouched for it is stored under both keys.
FROM stored.incident_jobs
QUALIFY cluster IS NOT NULL OR count(cluster) OVER (PARTITION BY incident, job) = 0
