-- `capacity`, for each step of the range.
CREATE OR REPLACE MACRO capacity_by(since, until, step) AS TABLE
SELECT to_timestamp(bucket // 1000) AS time, * EXCLUDE (bucket)
FROM query(_macro_call('_capacity', _ms(since), _ms(until), _whole_minutes(step)))
