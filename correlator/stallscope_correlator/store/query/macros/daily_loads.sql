-- For `forecast`, by days in UTC: each cluster's mean demand for GPUs, each rack's peak draw in kW and each file
-- system's sustained traffic in GB/s, with the limit of each. A day that has data for under half its time is left out.
CREATE OR REPLACE MACRO daily_loads(since, until, mount_gb_per_s := NULL, step := INTERVAL 1 HOUR) AS TABLE
WITH spans AS (
    SELECT * EXCLUDE (start_time, end_time), epoch_ms(start_time) AS start_ms, epoch_ms(end_time) AS end_ms
    FROM demand_spans(since, until)
),
demand AS (
    SELECT
        bucket, cluster, sum((running + queued) * (end_ms - start_ms)) AS wanted, sum(available * (end_ms - start_ms)) AS offered,
        max(end_ms) - min(start_ms) AS known_ms, bool_or(installed > 0) AS is_listed
    FROM _split_by_step(spans, INTERVAL 1 DAY)
    GROUP BY ALL
),
loads AS (
    SELECT
        'gpus' AS resource, cluster AS name, bucket // 86400000 AS number, wanted / known_ms AS value,
        if(is_listed, offered / known_ms, NULL) AS ceiling, known_ms / 1000 AS known_s
    FROM demand
    UNION ALL
    SELECT
        'rack power', rack, epoch_ms(time) // 86400000 AS number, max(power_w) / 1000,
        min(coalesce(failover_w, limit_w)) / 1000, sum(resolution_s)
    FROM rack_power(since, until, step)
    WHERE rack IS NOT NULL AND time IS NOT NULL
    GROUP BY rack, number
    UNION ALL
    SELECT
        'storage', file_system, epoch_ms(time) // 86400000 AS number, quantile_cont(gb_per_s, 0.95), max(rated_gb_per_s),
        sum(resolution_s)
    FROM file_system_traffic(since, until, step, mount_gb_per_s)
    WHERE gb_per_s IS NOT NULL
    GROUP BY file_system, number
)
SELECT resource, name, DATE '1970-01-01' + number::INT AS day, value, ceiling FROM loads WHERE known_s >= 43200
