CREATE OR REPLACE MACRO capacity_by(since, until, step) AS TABLE
SELECT to_timestamp(bucket // 1000) AS time, * EXCLUDE (bucket)
FROM query('FROM _capacity' || _arguments(since, until, _whole_minutes(step)))
