-- Allocated = working + idle + the job's other losses + infrastructure + unexplained + unmeasured.
WITH spent AS (
    $spent
),
readings AS (
    SELECT
        gpu, epoch(time)::BIGINT - (resolution_s = 1)::INT AS slot, resolution_s, covered_ms / 1000 AS covered_s,
        utilisation_pct, power_w
    FROM gpu_over($since, $until, $resolution)
    WHERE $with_readings
),
read AS (SELECT max(resolution_s) AS slot_s, min(slot) AS read_from, max(slot) + slot_s AS read_until FROM readings),
cards AS (
    -- Slurm counts device files, which need not be in the driver's order.
    SELECT short_name(node) AS host, list(gpu ORDER BY minor, pci_address, gpu) AS cards
    FROM (SELECT DISTINCT ON (gpu) * FROM gpu_info_over($since, $until, INTERVAL 1 HOUR) ORDER BY gpu, time DESC)
    GROUP BY host
),
visits AS (
    SELECT
        short_name(node) AS host, list(DISTINCT gpu) AS visited,
        regexp_replace(
            regexp_extract(workload, 'job_\d+$$|s[0-9A-Z]{13}$$|pod[-_0-9a-f]{32,36}'), '^job|[-_]', '', 'g'
        ) AS visitor
    FROM (SELECT DISTINCT node, gpu, workload FROM gpu_holder_over($since, $until, $resolution) WHERE $with_readings)
    GROUP BY ALL
),
-- Which GPUs a grant stands for: those that it names, all of its node's, or those that its processes were on.
holds AS (
    SELECT
        period, cluster, job, attempt, node, slot_s,
        coalesce(
            gpu_uuids, [cards[index + 1] FOR index IN gpu_indexes],
            CASE ceil(grants.gpus) WHEN len(cards) THEN cards WHEN len(visited) THEN visited END
        ) AS held,
        least(grants.gpus / len(held), 1) AS share,
        greatest(epoch(grants.start_time), epoch(period), read_from)::BIGINT AS since,
        coalesce(grants.end_time, jobs.end_time, seen_time) AS released,
        least(epoch(released), epoch(period_end), read_until)::BIGINT AS until
    FROM grants JOIN jobs USING (cluster, job, attempt)
    JOIN ($periods) ON grants.start_time < period_end AND coalesce(grants.end_time, jobs.end_time, seen_time) > period
    LEFT JOIN cards ON cards.host = short_name(node)
    LEFT JOIN visits ON visits.host = short_name(node) AND visitor = replace(coalesce(workload, job), '-', '')
    CROSS JOIN read
    WHERE since < until AND slot_s IS NOT NULL
),
pieces AS (
    SELECT *, unnest(range(since // slot_s * slot_s, until, slot_s)) AS slot
    FROM (SELECT *, unnest(held) AS gpu FROM holds)
),
activity AS (
    SELECT
        period, cluster, job, attempt, node,
        sum(hours * utilisation_pct) AS busy, sum(hours) FILTER (utilisation_pct IS NOT NULL) AS watched_hours,
        sum(hours * power_w) / 1000 AS kwh, sum(hours) FILTER (power_w IS NOT NULL) AS metered_hours
    FROM (
        SELECT *, share * least(least(until, slot + slot_s) - greatest(since, slot), covered_s) / 3600 AS hours
        FROM pieces JOIN readings USING (gpu, slot)
    )
    GROUP BY ALL
),
facts AS (
    FROM spent
    UNION ALL BY NAME
    FROM activity
    JOIN (SELECT DISTINCT * EXCLUDE (state, blame, gpu_hours, cost) FROM spent)
    USING (period, cluster, job, attempt, node)
)
SELECT
    $by,
    count(DISTINCT (cluster, job, attempt)) AS jobs,
    sum(gpu_hours) AS allocated_gpu_hours,
    sum(if(state = 'working', gpu_hours, 0)) FILTER (state <> 'unmeasured') AS working_gpu_hours,
    sum(if(state = 'idle', gpu_hours, 0)) FILTER (state <> 'unmeasured') AS idle_gpu_hours,
    sum(if(blame = 'job' AND state <> 'idle', gpu_hours, 0)) FILTER (state <> 'unmeasured') AS job_losses_gpu_hours,
    sum(if(blame = 'infrastructure', gpu_hours, 0)) FILTER (state <> 'unmeasured') AS infrastructure_gpu_hours,
    sum(if(blame = 'unexplained', gpu_hours, 0)) FILTER (state <> 'unmeasured') AS unexplained_gpu_hours,
    sum(if(state = 'unmeasured', gpu_hours, 0)) AS unmeasured_gpu_hours,
    sum(busy) / sum(watched_hours) AS utilisation_pct,
    sum(cost) AS cost,
    sum(if(blame = 'infrastructure', 0 * cost, cost)) AS charged_cost,
    if($any_price, sum(gpu_hours) FILTER (facts.cost IS NULL), NULL) AS unpriced_gpu_hours,
    sum(kwh) * $pue AS energy_kwh,
    round(100 * sum(metered_hours) / allocated_gpu_hours, 1) AS energy_coverage_pct,
    100 * (1 - unmeasured_gpu_hours / allocated_gpu_hours) AS coverage_pct
FROM facts
GROUP BY $by
HAVING allocated_gpu_hours > 0
ORDER BY $period, allocated_gpu_hours DESC, $by
