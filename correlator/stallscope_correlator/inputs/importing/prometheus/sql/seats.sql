-- Whose each GPU was in each minute: by the exporter's label, or else by what the scheduler granted on its node.

CREATE OR REPLACE TEMP TABLE granted AS
WITH spans AS (
    SELECT
        cluster, job, attempt, node, short_name(node) AS host, grants.gpus, name,
        kind IN ('service', 'interactive') AS on_demand,
        epoch(grants.start_time)::BIGINT AS began, epoch(coalesce(grants.end_time, seen_time))::BIGINT AS ended
    FROM day_grants AS grants LEFT JOIN day_jobs USING (cluster, job, attempt)
    WHERE grants.gpus > 0 AND began < getvariable('until') AND ended > getvariable('since')
),
minutes AS (
    SELECT
        *, unnest(range(greatest(began // 60 * 60, getvariable('since')), least(ended, getvariable('until')), 60)) AS t
    FROM spans
)
SELECT
    row_number() OVER () AS seat, cluster, job, attempt, node, host, t, sum(gpus) AS gpus,
    min(name) AS name, min(began) AS began, bool_or(on_demand) AS on_demand,
    -- The rest of a grant stays unmeasured: shares of a GPU, and the minutes in which it begins and ends.
    bool_and(began <= t AND ended >= t + 60 AND gpus = round(gpus)) AS is_whole
FROM minutes
GROUP BY cluster, job, attempt, node, host, t;

CREATE OR REPLACE TEMP TABLE seats AS
WITH aliases AS (
    SELECT seat, t, host, gpus, unnest([job, name]) AS alias FROM granted
),
labelled AS (
    SELECT gpu, t, min(seat) AS seat, min(gpus) AS gpus
    FROM (
        SELECT gpu, t, host, unnest([label, split_part(label, '/', 2)]) AS alias FROM readings WHERE label IS NOT NULL
    ) AS told
    JOIN aliases USING (t, alias)
    WHERE alias <> '' AND coalesce(aliases.host, told.host) = told.host
    GROUP BY gpu, t
),
waiting AS (
    SELECT seat, host, t, gpus, count(*) OVER node AS rivals, sum(ceil(gpus)) OVER node AS wanted
    FROM granted ANTI JOIN labelled USING (seat)
    WINDOW node AS (PARTITION BY host, t)
),
rest AS (
    SELECT
        gpu, t, host, busy, label,
        row_number() OVER (PARTITION BY host, t ORDER BY busy >= 0.02 DESC NULLS FIRST, busy DESC, gpu) AS turn
    FROM readings ANTI JOIN labelled USING (gpu, t)
),
sizes AS (
    SELECT host, t, count(busy) = max(count(*)) OVER (PARTITION BY host) AS all_seen,
        max(count(*)) OVER (PARTITION BY host) AS installed
    FROM readings
    GROUP BY host, t
),
crowds AS (
    SELECT seat, t, waiting.gpus, max(busy) AS most, min(busy) AS least
    FROM waiting JOIN rest USING (host, t) JOIN sizes USING (host, t)
    WHERE rivals > 1 AND turn <= wanted AND all_seen
    GROUP BY ALL
),
seated AS (
    SELECT seat, t, gpu, 1 AS gpus, 'process' AS origin FROM labelled
    QUALIFY row_number() OVER (PARTITION BY seat ORDER BY gpu) <= labelled.gpus
    UNION ALL BY NAME
    -- A job that is alone on its node has the busiest GPUs. With one out of sight, a free one might pass for its own.
    SELECT seat, t, gpu, 1 AS gpus, 'inferred' AS origin, turn
    FROM waiting JOIN rest USING (host, t) JOIN sizes USING (host, t)
    WHERE rivals = 1 AND turn <= waiting.gpus AND (all_seen OR waiting.gpus >= installed)
    UNION ALL BY NAME
    -- Of jobs that share a node, something is known only while all of them work or none does.
    SELECT seat, t, gpus::INT AS gpus, (least >= 0.02)::INT AS crowd_busy FROM crowds WHERE least >= 0.02 OR most < 0.02
),
owned AS (
    SELECT cluster, job, attempt, node, host, began, on_demand, seated.* EXCLUDE (seat)
    FROM seated JOIN granted USING (seat)
    WHERE is_whole
    UNION ALL BY NAME
    -- Jobs that no scheduler vouches for. A label outlasts its grant by a little.
    SELECT label AS job, node, host, began, t, gpu, 1 AS gpus, 'process' AS origin
    FROM rest JOIN readings USING (gpu, t, host, label) JOIN labels USING (label)
    ANTI JOIN waiting USING (host, t)
    ANTI JOIN (SELECT DISTINCT alias FROM aliases) ON alias IN (label, split_part(label, '/', 2))
)
SELECT
    dense_rank() OVER (ORDER BY cluster, job, attempt) AS id, owned.* EXCLUDE (crowd_busy),
    coalesce(crowd_busy, busy) AS busy, readings.* EXCLUDE (t, gpu, node, host, busy, label),
    coalesce(readings.node, owned.node) AS reported_node,
    -- A GPU that the job leaves empty all day is idle whatever its others do, and says nothing of them.
    max(coalesce(crowd_busy, busy)) OVER (
        PARTITION BY cluster, job, attempt, owned.host, coalesce(turn::VARCHAR, gpu)
    ) >= 0.02 AS used
FROM owned LEFT JOIN readings USING (gpu, t)
WHERE coalesce(crowd_busy, busy) IS NOT NULL;
