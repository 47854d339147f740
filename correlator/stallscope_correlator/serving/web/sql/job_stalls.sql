-- The costliest stalls of one attempt that reach into a range, and how many there are.
SELECT
    job, cause, epoch(start_time)::BIGINT AS start, epoch(end_time)::BIGINT AS "end",
    epoch(detected_time)::BIGINT AS detected, ongoing, lost_fraction, lost_gpu_seconds, confidence, summary,
    coalesce(culprits, []) AS culprits, coalesce(evidence, []) AS evidence, coalesce(not_measured, []) AS not_measured,
    cluster, attempt, gpus, part_kind, part, aggressor, id, chronic, count(*) OVER () AS in_all
FROM stalls
WHERE job = $job AND cluster IS NOT DISTINCT FROM $cluster AND attempt IS NOT DISTINCT FROM $attempt
    AND end_time >= to_timestamp($since) AND start_time <= to_timestamp($until)
ORDER BY lost_gpu_seconds DESC, start_time
LIMIT $most
