-- The stored ledger from one full hour to another, by the day between `day_lo` and `day_hi`.
CREATE OR REPLACE MACRO _booked_hours(lo, hi, day_lo, day_hi) AS TABLE
FROM _files_ledger_days(day_lo // 1000, day_hi // 1000 - 1) WHERE _within(time, day_lo, day_hi)
UNION ALL FROM _pending_ledger_hours() WHERE _within(time, day_lo, day_hi)
UNION ALL FROM _files_ledger_hours(lo // 1000, day_lo // 1000 - 1) WHERE _within(time, lo, day_lo)
UNION ALL FROM _files_ledger_hours(day_hi // 1000, hi // 1000 - 1) WHERE _within(time, day_hi, hi)
UNION ALL FROM _pending_ledger() WHERE _within(time, lo, hi)
