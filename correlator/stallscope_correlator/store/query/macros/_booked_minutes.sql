-- The rows of the ledger's minutes in a range.
CREATE OR REPLACE MACRO _booked_minutes(lo, hi, step) AS TABLE
FROM _files_ledger(lo // 1000, hi // 1000 - 1) WHERE _within(time, lo, hi)
