-- `data_spans` between two milliseconds. The ledger is read in steps of a minute or an hour.
CREATE OR REPLACE MACRO _data_spans(lo, hi, step) AS TABLE
WITH booked AS (
    SELECT DISTINCT epoch_ms(time) // epoch_ms(step) * epoch_ms(step) AS ms
    FROM (SELECT DISTINCT time FROM _booked(lo // 60000 * 60000, (hi + 59999) // 60000 * 60000, step) WHERE state <> 'unmeasured')
),
gpu_spans AS (SELECT epoch_ms(first_time) - 1000 AS start_ms, epoch_ms(last_time) AS end_ms FROM _gpu_spans()),
reported AS (FROM _merge_spans(gpu_spans, 1)),
-- The ledger tells only of whole steps, so it is used where the exact spans are gone.
measurements AS (
    SELECT greatest(ms, _mark('ledger_from') * 1000) AS start_ms, least(ms + epoch_ms(step), _mark('ledger_until') * 1000) AS end_ms
    FROM booked ANTI JOIN reported ON reported.start_ms < ms + epoch_ms(step) AND reported.end_ms > ms
    UNION ALL
    FROM reported
),
measured AS (FROM _merge_spans(measurements, 1)),
records AS (
    -- One row for each hour is enough, since only gaps of a day matter.
    SELECT min(start_ms) AS start_ms, max(end_ms) AS end_ms
    FROM (
        SELECT epoch_ms(least(submit_time, start_time)) AS start_ms, epoch_ms(coalesce(end_time, seen_time)) AS end_ms
        FROM _jobs_in(to_timestamp(lo // 1000), to_timestamp(hi // 1000))
        UNION ALL
        SELECT epoch_ms(listing.start_time), epoch_ms(coalesce(listing.end_time, seen_time, now()))
        FROM node_states AS listing LEFT JOIN clusters USING (cluster)
        UNION ALL
        FROM measured
    )
    GROUP BY start_ms // 3600000
)
SELECT kind, to_timestamp(greatest(start_ms, lo) / 1000) AS start_time, to_timestamp(least(end_ms, hi) / 1000) AS end_time
FROM (SELECT 'measured' AS kind, * FROM measured UNION ALL SELECT 'recorded', * FROM _merge_spans(records, 86400000))
WHERE start_ms < hi AND end_ms > lo
