-- Parts that have had two or more episodes of faults.
WITH faults AS (
    SELECT
        if(gpu IS NULL, 'node', 'gpu') AS part_kind, coalesce(gpu, node) AS part, node,
        time - to_milliseconds(coalesce(age_ms, 0)) AS start_time, start_time AS end_time,
        concat_ws(' ', kind, code) AS fault
    FROM event
    WHERE severity = 'critical' AND (layer = 'hardware' OR kind IN ('nic_fault', 'nvme_failure'))
        AND NOT starts_with(kind, 'bmc_')
    UNION ALL BY NAME
    -- `gpu_fault` and `node_fault` repeat the events above. The others are high loads, not faults.
    SELECT part_kind, part, node, start_time, coalesce(end_time, 'infinity') AS end_time, kind AS fault
    FROM risks
    WHERE kind NOT IN ('gpu_fault', 'node_fault', 'failover_overload', 'feed_near_limit', 'filling_file_system')
        AND part_kind <> 'job'
    UNION ALL BY NAME
    SELECT part_kind, part, start_time, end_time, cause AS fault, (cluster, job, attempt) AS hit, lost_gpu_seconds
    FROM stalls
    WHERE part IS NOT NULL AND NOT chronic
    UNION ALL BY NAME
    SELECT
        part_kind, part, preceded_time AS start_time, end_time, 'failed job' AS fault, (cluster, job, attempt) AS hit,
        gpu_hours AS failed_gpu_hours
    FROM failed_jobs
    WHERE part IS NOT NULL
),
-- All that follows within an hour belongs to the same episode.
marked AS (
    SELECT
        * REPLACE (if(part_kind = 'node', short_name(part), part) AS part),
        coalesce(max(end_time) OVER earlier < start_time - INTERVAL 1 HOUR, true) AS begins
    FROM faults
    WINDOW earlier AS (
        PARTITION BY part_kind, if(part_kind = 'node', short_name(faults.part), faults.part)
        ORDER BY start_time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
),
repeaters AS (
    SELECT
        part_kind, part, arg_max(node, start_time) AS node, count(*) FILTER (begins) AS episodes,
        list(DISTINCT fault ORDER BY fault) AS faults, min(start_time) AS first_time, max(start_time) AS last_time,
        count(DISTINCT hit) AS jobs_hit, sum(lost_gpu_seconds) / 3600 AS lost_gpu_hours,
        sum(failed_gpu_hours) AS failed_gpu_hours
    FROM marked
    GROUP BY ALL
    HAVING episodes >= 2
),
identities AS (
    SELECT
        if(what = 'gpu', 'gpu', 'node') AS part_kind, if(what = 'gpu', value, short_name(node)) AS part,
        arg_max(node, start_time) AS last_node, arg_max(if(what = 'gpu', serial, value), start_time) AS serial
    FROM versions
    WHERE what IN ('gpu', 'board')
    GROUP BY ALL
)
SELECT repeaters.* REPLACE (coalesce(last_node, node) AS node), serial
FROM repeaters LEFT JOIN identities USING (part_kind, part)
