-- These rows begin at their time, as a roll-up's do.
WITH seconds AS (
    SELECT time, cluster, job, attempt, progress FROM _files_timeline($since, $until) WHERE $step_s < 60
    UNION ALL
    SELECT time, cluster, job, attempt, sum(progress * seconds) / sum(seconds) FILTER (progress IS NOT NULL)
    FROM (FROM _files_timeline_minutes($since, $until) UNION ALL BY NAME
        SELECT * REPLACE (to_timestamp(epoch_ms(time) // 60000 * 60) AS time), 1 AS seconds FROM _pending_timeline())
    WHERE $step_s >= 60 AND job IN (SELECT job FROM chosen) AND time BETWEEN to_timestamp($since) AND to_timestamp($until)
    GROUP BY time, cluster, job, attempt
)
SELECT time, 60 AS resolution_s, (cluster, job, attempt) AS device, false AS blamed, progress * 100 AS progress
FROM seconds AS its SEMI JOIN chosen
    ON its.job = chosen.job AND (its.cluster, its.attempt) IS NOT DISTINCT FROM (chosen.cluster, chosen.attempt)
