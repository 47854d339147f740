-- The stored ledger between two whole hours, with the minutes that are not yet rolled up.
CREATE OR REPLACE MACRO _booked_hours_or_days(lo, hi, step) AS TABLE
FROM query(_split_range('_booked_hours', '_booked_days', 86400000, lo, hi, step))
UNION ALL FROM _pending_ledger() WHERE _within(time, lo, hi)
