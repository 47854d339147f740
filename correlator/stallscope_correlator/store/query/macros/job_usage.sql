-- `usage` in GPU-hours, with each attempt's owner, GPU model and cost.
CREATE OR REPLACE MACRO job_usage(since, until, prices := NULL, partition_factors := NULL, qos_factors := NULL) AS TABLE
SELECT * EXCLUDE (bucket)
FROM _job_usage(since, until, NULL, prices, partition_factors::MAP(VARCHAR, DOUBLE), qos_factors::MAP(VARCHAR, DOUBLE))
