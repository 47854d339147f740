-- The stalls that lasted beyond `$since`. One that may be the job's own counts only once it is long enough by itself.
--: tables = ["jobs", "ledger", "stalls"]
WITH recent AS (
    SELECT stalls.*, seconds(start_time) AS start, seconds(end_time) AS "end",
        greatest(coalesce(shortest_s, 0), if(chronic, $shortest_chronic_s, 0)) AS least_s
    FROM stalls LEFT JOIN limits USING (cause)
    WHERE "end" >= $since AND start < $until AND "end" - start >= least_s
),
hosts AS (
    SELECT cluster, job, attempt, list(DISTINCT short_name(node) ORDER BY short_name(node)) AS hosts
    FROM (
        SELECT DISTINCT cluster, job, attempt, node FROM ledger
        WHERE job IN (SELECT job FROM recent) AND node IS NOT NULL AND seconds(time) BETWEEN $since - 120 AND $until
    )
    GROUP BY ALL
)
SELECT
    'stall' AS source, recent.id, recent.job AS subject, recent.cluster, recent.attempt, cause, start, "end",
    coalesce(ongoing, false) AS ongoing, greatest(seconds(detected_time), start + least_s) AS known_from,
    coalesce(summary, '') AS summary, coalesce(evidence, []) AS evidence, coalesce(not_measured, []) AS not_measured,
    confidence, aggressor, coalesce(recent.gpus, 0) AS gpus,
    coalesce(lost_fraction, 0) AS loss, coalesce(lost_gpu_seconds, 0) AS lost_gpu_s,
    -- A chronic stall blames nothing outside its job.
    coalesce(chronic, false) AS chronic, if(part IS NULL OR chronic, NULL, [part_kind, part]) AS part,
    coalesce(if(chronic, NULL, culprits), []) AS nodes,
    coalesce(hosts.hosts, []) AS hosts, jobs.owner AS "user"
FROM recent
LEFT JOIN hosts ON hosts.job = recent.job
    AND hosts.cluster IS NOT DISTINCT FROM recent.cluster AND hosts.attempt IS NOT DISTINCT FROM recent.attempt
LEFT JOIN jobs ON jobs.job = recent.job AND jobs.cluster = recent.cluster AND jobs.attempt = recent.attempt
ORDER BY start, subject
