-- The attempts that were queued or ran in a range. A day's margin keeps those whose processes outlived their records.
CREATE OR REPLACE MACRO _jobs_in(since, until) AS TABLE
FROM _files_jobs(_ms(since) // 1000 - 86400, _ms(until) // 1000 + 86400)
WHERE coalesce(end_time, 'infinity') >= to_timestamp(_ms(since) // 1000 - 86400)
    AND coalesce(least(submit_time, start_time), '-infinity') <= to_timestamp(_ms(until) // 1000 + 86400)
