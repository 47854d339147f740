-- Both sides of the accounts between two milliseconds: what was booked to a state, and what was `granted`.
CREATE OR REPLACE MACRO _entries(lo, hi, step) AS TABLE
WITH booked AS (
    SELECT time, cluster, job, attempt, node, state, gpu_ms, rules_version
    FROM _booked(
        lo, hi // 60000 * 60000,
        _first_whole(lo, hi, step, 3600000), greatest(hi // 3600000 * 3600000, _first_whole(lo, hi, step, 3600000)), step
    )
    UNION ALL FROM _booked_in_part(lo // 60000 * 60000, lo, least((lo + 59999) // 60000 * 60000, hi))
    UNION ALL FROM _booked_in_part(hi // 60000 * 60000, if(hi // 60000 * 60000 >= lo, hi // 60000 * 60000, hi), hi)
),
granted AS NOT MATERIALIZED (
    FROM _granted(lo, hi)
)
SELECT _bucket(epoch_ms(time), step) AS bucket, * EXCLUDE (time) FROM booked WHERE cluster IS NULL OR state <> 'unmeasured'
UNION ALL
SELECT bucket, cluster, job, attempt, node, 'granted', _gpu_ms(gpus, origin_ms, start_ms, end_ms), NULL
FROM _slices(granted, step)
