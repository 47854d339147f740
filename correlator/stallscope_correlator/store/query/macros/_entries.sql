-- The ledger's rows between two milliseconds, and the schedulers' allocations as rows with the state `granted`.
CREATE OR REPLACE MACRO _entries(lo, hi, step) AS TABLE
WITH booked AS (
    SELECT time, cluster, job, attempt, node, state, gpu_ms, rules_version, chronic IS TRUE AS chronic
    FROM query(_split_range('_booked_partial_minute', '_booked', 60000, lo, hi, step))
),
granted AS NOT MATERIALIZED (
    FROM _granted(lo, hi)
)
SELECT _bucket(epoch_ms(time), step) AS bucket, * EXCLUDE (time) REPLACE (_measured_ms(cluster, state, gpu_ms) AS gpu_ms) FROM booked
UNION ALL
SELECT bucket, cluster, job, attempt, node, 'granted', _gpu_ms(gpus, origin_ms, start_ms, end_ms), NULL, false
FROM _split_by_step(granted, step)
