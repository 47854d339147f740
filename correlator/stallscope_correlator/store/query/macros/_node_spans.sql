-- Time spans in which a node's GPUs were `listed` by a scheduler, `reported` by an agent, `out` of service, `reserved`,
-- `held`, or `uncounted`: held in an unknown number. A node's last known state lasts as long as its scheduler answers.
CREATE OR REPLACE MACRO _node_spans(lo, hi) AS TABLE
WITH states AS (
    SELECT
        cluster, node, state, gpus, gpu_model, epoch_ms(listing.start_time) AS start_ms,
        epoch_ms(coalesce(listing.end_time, followed.seen_time, now())) AS end_ms
    FROM _files_node_states(lo // 1000, hi // 1000) AS listing LEFT JOIN clusters AS followed USING (cluster)
),
-- Slurm leaves GPUs out of its accounts unless told otherwise. Until a cluster's first job with any, any job may have
-- had some. A shorter time than a day is just a time without GPU jobs.
without_counts AS (
    SELECT
        cluster, epoch_ms(min(start_time)) AS first_ms,
        epoch_ms(coalesce(min(start_time) FILTER (gpus IS NOT NULL), max(coalesce(end_time, seen_time)))) AS last_ms
    FROM _files_jobs(0, 2**37)
    GROUP BY cluster
    HAVING last_ms - first_ms > if(count(gpus) = 0, 0, 86400000) AND count(uncounted_nodes) = 0
),
spans AS (
    SELECT cluster, node, 'listed' AS fact, gpus AS amount, gpu_model, start_ms, end_ms FROM states WHERE gpus > 0
    UNION ALL
    SELECT cluster, node, 'out', 1, NULL, start_ms, end_ms FROM states WHERE state <> 'available'
    UNION ALL
    SELECT cluster, unnest(its.nodes), if(maintenance, 'out', 'reserved'), 1, NULL, epoch_ms(start_time), epoch_ms(end_time)
    FROM _files_reservations(lo // 1000, hi // 1000) AS its
    UNION ALL
    SELECT cluster, node, 'held', gpus, NULL, start_ms, end_ms FROM _granted(lo, hi)
    UNION ALL
    SELECT cluster, unnest(uncounted_nodes), 'uncounted', 1, NULL, epoch_ms(start_time), epoch_ms(coalesce(end_time, seen_time, start_time))
    FROM _files_jobs(lo // 1000, hi // 1000) WHERE gpus IS NULL AND start_time IS NOT NULL
    UNION ALL
    SELECT cluster, node, 'uncounted', 1, NULL, greatest(start_ms, first_ms), least(end_ms, last_ms)
    FROM states JOIN without_counts USING (cluster)
    UNION ALL
    -- A row's time is the end of the second that it describes.
    SELECT NULL, node, 'reported', 1, model, epoch_ms(first_time) - 1000, epoch_ms(last_time)
    FROM _gpu_spans() LEFT JOIN _gpu_descriptions() USING (node, gpu)
)
FROM (
    SELECT
        cluster, short_name(node) AS node, fact, amount::DECIMAL(18, 10) AS amount, gpu_model,
        greatest(start_ms, lo) AS start_ms, least(end_ms, hi, _mark('accounts_end') * 1000) AS end_ms
    FROM spans
)
WHERE start_ms < end_ms
