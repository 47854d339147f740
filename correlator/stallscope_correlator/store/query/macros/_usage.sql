-- What was booked, and as `unmeasured` whatever else was granted, between two milliseconds.
CREATE OR REPLACE MACRO _usage(lo, hi, step) AS TABLE
WITH in_range AS (FROM _entries(lo, hi, step))
FROM _usage_of(in_range)
