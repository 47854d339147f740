-- Both sides of the accounts between two milliseconds: what was booked to a state, and what was `granted`.
CREATE OR REPLACE MACRO _entries(lo, hi, step) AS TABLE
WITH booked AS (
    SELECT time, cluster, job, attempt, node, state, gpu_ms, rules_version
    FROM query(_pieces('_booked_in_part', '_booked', 60000, lo, hi, step))
),
granted AS NOT MATERIALIZED (
    FROM _granted(lo, hi)
)
SELECT _bucket(epoch_ms(time), step) AS bucket, * EXCLUDE (time) REPLACE (_counted(cluster, state, gpu_ms) AS gpu_ms) FROM booked
UNION ALL
SELECT bucket, cluster, job, attempt, node, 'granted', _gpu_ms(gpus, origin_ms, start_ms, end_ms), NULL
FROM _slices(granted, step)
