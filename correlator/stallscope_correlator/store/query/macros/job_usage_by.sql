-- `job_usage`, for each step of the range.
CREATE OR REPLACE MACRO job_usage_by(since, until, step, prices := NULL, partition_factors := NULL, qos_factors := NULL) AS TABLE
SELECT to_timestamp(bucket // 1000) AS time, * EXCLUDE (bucket)
FROM _job_usage(
    since, until, _whole_minutes(step), prices, partition_factors::MAP(VARCHAR, DOUBLE), qos_factors::MAP(VARCHAR, DOUBLE)
)
