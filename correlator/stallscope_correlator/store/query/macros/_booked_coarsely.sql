-- The stored ledger from one full hour to another.
CREATE OR REPLACE MACRO _booked_coarsely(lo, hi, step) AS TABLE
FROM query(_pieces('_booked_hours', '_booked_days', 86400000, lo, hi, step))
UNION ALL FROM _pending_ledger() WHERE _within(time, lo, hi)
