-- The jobs that each incident hit. A job that has left an incident is stored with no GPUs, and is hidden here.
FROM stored.incident_jobs
WHERE gpus > 0
