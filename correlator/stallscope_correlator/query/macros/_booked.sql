-- The stored ledger from one full minute to another, and coarser between `hour_lo` and `hour_hi`.
CREATE OR REPLACE MACRO _booked(lo, hi, hour_lo, hour_hi, step) AS TABLE
FROM _files_ledger(lo // 1000, hour_lo // 1000 - 1) WHERE _within(time, lo, hour_lo) AND time < to_timestamp(hi // 1000)
UNION ALL FROM _files_ledger(hour_hi // 1000, hi // 1000 - 1) WHERE _within(time, hour_hi, hi)
UNION ALL FROM _booked_hours(
    hour_lo, hour_hi,
    _first_whole(hour_lo, hour_hi, step, 86400000),
    greatest(hour_hi // 86400000 * 86400000, _first_whole(hour_lo, hour_hi, step, 86400000))
)
