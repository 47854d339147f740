-- The rows of the ledger's hourly roll-up in a range.
CREATE OR REPLACE MACRO _booked_hours(lo, hi, step) AS TABLE
FROM _files_ledger_hours(lo // 1000, hi // 1000 - 1) WHERE _within(time, lo, hi)
