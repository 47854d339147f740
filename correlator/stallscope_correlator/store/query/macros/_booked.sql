-- The stored ledger between two whole minutes, from the coarsest tables that fit the step.
CREATE OR REPLACE MACRO _booked(lo, hi, step) AS TABLE
FROM query(_split_range('_booked_minutes', '_booked_hours_or_days', 3600000, lo, hi, step))
