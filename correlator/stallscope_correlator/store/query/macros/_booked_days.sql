-- The stored ledger between two midnights, with the hours that are not yet rolled up.
CREATE OR REPLACE MACRO _booked_days(lo, hi, step) AS TABLE
FROM _files_ledger_days(lo // 1000, hi // 1000 - 1) WHERE _within(time, lo, hi)
UNION ALL FROM _pending_ledger_hours() WHERE _within(time, lo, hi)
