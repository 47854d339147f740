-- The incidents that hit one attempt, the costliest first.
SELECT id, cause, summary, epoch(incidents.start_time)::BIGINT AS start_time
FROM _files_incident_jobs($since, 2**37) AS hit JOIN _files_incidents($since, 2**37) AS incidents ON id = incident
WHERE job = $job AND hit.cluster IS NOT DISTINCT FROM $cluster AND attempt IS NOT DISTINCT FROM $attempt
    AND hit.gpus > 0 AND phase NOT IN ('merged', 'withdrawn')
ORDER BY hit.lost_gpu_seconds DESC, id
LIMIT $most
