SELECT id, cause, summary, epoch(incidents.start_time)::BIGINT AS start_time
FROM incident_jobs AS hit JOIN incidents ON id = incident
WHERE job = $job AND hit.cluster IS NOT DISTINCT FROM $cluster AND attempt IS NOT DISTINCT FROM $attempt
    AND phase NOT IN ('merged', 'withdrawn')
ORDER BY hit.lost_gpu_seconds DESC, id
LIMIT $most
