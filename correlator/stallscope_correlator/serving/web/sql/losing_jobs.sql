-- Jobs that have not ended and were stalled lately, each with its last stall. Those that still are come first,
-- and chronic ones last. A routine checkpoint is left out.
SELECT
    cluster, job, attempt, shown_as, name, owner, coalesce(stalls.gpus, jobs.gpus) AS gpus, cause, summary, lost_fraction,
    epoch(stalls.start_time)::BIGINT AS start_time, epoch(stalls.end_time)::BIGINT AS seen_time,
    coalesce(chronic, false) AS chronic,
    ongoing AND chronic IS NOT true AND stalls.end_time >= to_timestamp($fresh_from) AS is_stalled, count(*) OVER () AS in_all
FROM (
    FROM stalls
    WHERE end_time >= to_timestamp($since) AND (
        cause <> 'checkpoint' OR part IS NOT NULL OR epoch(end_time - start_time) >= $routine_checkpoint_s
    )
    QUALIFY row_number() OVER (PARTITION BY cluster, job, attempt ORDER BY end_time DESC, chronic NULLS FIRST) = 1
) AS stalls
LEFT JOIN _files_jobs($since, 2**37) AS jobs USING (cluster, job, attempt)
WHERE jobs.end_time IS NULL
ORDER BY is_stalled DESC, chronic IS true, coalesce(stalls.gpus, jobs.gpus) * lost_fraction DESC, job
LIMIT $most
