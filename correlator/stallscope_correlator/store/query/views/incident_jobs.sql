-- Records are never removed, so a job that has left an incident is stored with no GPUs.
FROM stored.incident_jobs
WHERE gpus > 0
