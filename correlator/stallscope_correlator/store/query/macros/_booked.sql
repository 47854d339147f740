-- The stored ledger from one full minute to another, in the coarsest rows that fit.
CREATE OR REPLACE MACRO _booked(lo, hi, step) AS TABLE
FROM query(_pieces('_booked_minutes', '_booked_coarsely', 3600000, lo, hi, step))
