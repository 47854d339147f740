-- `_usage` of a relation of entries. DuckDB would not push a filter through it, so filter the entries instead.
CREATE OR REPLACE MACRO _usage_of(entries) AS TABLE
WITH sums AS (
    SELECT bucket, cluster, job, attempt, node, state, sum(gpu_ms)::BIGINT AS gpu_ms, rules_version, chronic
    FROM query_table(entries)
    GROUP BY ALL
)
FROM sums WHERE state <> 'granted' AND gpu_ms > 0
UNION ALL
SELECT bucket, cluster, job, attempt, node, 'unmeasured', sum(if(state = 'granted', gpu_ms, -gpu_ms))::BIGINT AS rest, NULL, false
FROM sums
WHERE cluster IS NOT NULL
GROUP BY bucket, cluster, job, attempt, node
HAVING rest > 0
