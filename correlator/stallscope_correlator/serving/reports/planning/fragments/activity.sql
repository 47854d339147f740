-- The utilisation and energy of the GPUs that each attempt held on each node.
WITH readings AS (
    SELECT
        gpu, epoch(time)::BIGINT - (resolution_s = 1)::INT AS slot, resolution_s, covered_ms / 1000 AS covered_s,
        utilisation_pct, power_w
    FROM gpu_over($since, $until, $resolution)
),
read AS (SELECT max(resolution_s) AS slot_s, min(slot) AS read_from, max(slot) + slot_s AS read_until FROM readings),
cards AS (
    -- Slurm counts device files, which need not be in the driver's order.
    SELECT short_name(node) AS host, list(gpu ORDER BY minor, pci_address, gpu) AS cards
    FROM (SELECT DISTINCT ON (gpu) * FROM gpu_info_over($since, $until, INTERVAL 1 HOUR) ORDER BY gpu, time DESC)
    GROUP BY host
),
process_gpus AS (
    SELECT
        short_name(node) AS host, list(DISTINCT gpu) AS seen_on,
        regexp_replace(
            regexp_extract(workload, 'job_\d+$$|s[0-9A-Z]{13}$$|pod[-_0-9a-f]{32,36}'), '^job|[-_]', '', 'g'
        ) AS workload_key
    FROM (SELECT DISTINCT node, gpu, workload FROM gpu_holder_over($since, $until, $resolution))
    GROUP BY ALL
),
-- Which GPUs a grant stands for: those that it names, all of its node's, or those that its processes were on.
holds AS (
    SELECT
        cut, cluster, job, attempt, node, slot_s,
        coalesce(
            gpu_uuids, [cards[index + 1] FOR index IN gpu_indexes],
            CASE ceil(grants.gpus) WHEN len(cards) THEN cards WHEN len(seen_on) THEN seen_on END
        ) AS held,
        least(grants.gpus / len(held), 1) AS share,
        greatest(epoch(grants.start_time), epoch(cut), read_from)::BIGINT AS since,
        coalesce(grants.end_time, jobs.end_time, seen_time) AS released,
        least(epoch(released), epoch(cut_end), read_until)::BIGINT AS until
    FROM grants JOIN jobs USING (cluster, job, attempt)
    JOIN (SELECT unnest($cuts) AS cut, unnest($cut_ends) AS cut_end)
        ON grants.start_time < cut_end AND coalesce(grants.end_time, jobs.end_time, seen_time) > cut
    LEFT JOIN cards ON cards.host = short_name(node)
    LEFT JOIN process_gpus ON process_gpus.host = short_name(node) AND workload_key = replace(coalesce(workload, job), '-', '')
    CROSS JOIN read
    WHERE since < until AND slot_s IS NOT NULL
),
slots AS (
    SELECT *, unnest(range(since // slot_s * slot_s, until, slot_s)) AS slot
    FROM (SELECT *, unnest(held) AS gpu FROM holds)
),
activity AS (
    SELECT
        cut, cluster, job, attempt, node,
        sum(hours * utilisation_pct) AS busy, sum(hours) FILTER (utilisation_pct IS NOT NULL) AS watched_hours,
        sum(hours * power_w) / 1000 AS kwh, sum(hours) FILTER (power_w IS NOT NULL) AS metered_hours
    FROM (
        SELECT *, share * least(least(until, slot + slot_s) - greatest(since, slot), covered_s) / 3600 AS hours
        FROM slots JOIN readings USING (gpu, slot)
    )
    GROUP BY ALL
)
FROM activity JOIN (
    SELECT DISTINCT cut, cluster, job, attempt, node, attempt_key, name, array_job, owner, team, "partition", qos, gpu_model
    FROM ($booked)
) USING (cut, cluster, job, attempt, node)
