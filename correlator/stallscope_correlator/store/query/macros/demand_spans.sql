-- The time spans in a range in which GPUs were installed, in service, held by a job or queued for.
CREATE OR REPLACE MACRO demand_spans(since, until) AS TABLE
WITH attempts AS NOT MATERIALIZED (FROM _jobs_in(since, until)),
spans AS (
    SELECT
        cluster, gpu_model, epoch_ms(listing.start_time) AS start_ms,
        epoch_ms(coalesce(listing.end_time, seen_time, now())) AS end_ms,
        gpus::DOUBLE AS installed, if(state = 'available', gpus, 0)::DOUBLE AS available, 0::DOUBLE AS running, 0::DOUBLE AS queued
    FROM node_states AS listing LEFT JOIN clusters USING (cluster)
    WHERE gpus > 0
    UNION ALL
    SELECT cluster, coalesce(models.gpu_model, attempts.gpu_model), start_ms, end_ms, 0, 0, held.gpus, 0
    FROM _granted(_ms(since), _ms(until)) AS held
    LEFT JOIN attempts USING (cluster, job, attempt) LEFT JOIN _node_models() AS models ON host = short_name(node)
    UNION ALL
    SELECT cluster, gpu_model, epoch_ms(submit_time), epoch_ms(coalesce(start_time, end_time, seen_time)), 0, 0, 0, gpus
    FROM attempts
    WHERE gpus > 0 AND NOT _is_held(start_time, reason)
)
SELECT
    cluster, gpu_model, make_timestamptz(1000 * greatest(start_ms, _ms(since))) AS start_time,
    make_timestamptz(1000 * least(end_ms, _ms(until))) AS end_time, installed, available, running, queued
FROM spans
WHERE start_ms < end_ms AND start_ms < _ms(until) AND end_ms > _ms(since)
