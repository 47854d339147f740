-- The stalls that overlap a range.
CREATE OR REPLACE MACRO _stalls_in(since, until) AS TABLE
FROM stalls WHERE start_time < until::TIMESTAMPTZ AND end_time > since::TIMESTAMPTZ
