-- The incidents that overlap a range, without those that were merged or withdrawn.
CREATE OR REPLACE MACRO _incidents_in(since, until) AS TABLE
SELECT *, coalesce(end_time > until::TIMESTAMPTZ, true) AS is_open
FROM _files_incidents(_ms(since) // 1000, _ms(until) // 1000)
WHERE start_time <= until::TIMESTAMPTZ AND coalesce(end_time >= since::TIMESTAMPTZ, true)
    AND phase NOT IN ('merged', 'withdrawn')
