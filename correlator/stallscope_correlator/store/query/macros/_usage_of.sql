-- `_usage` of a relation of entries. DuckDB would not push a filter through it, so filter the entries instead.
CREATE OR REPLACE MACRO _usage_of(entries) AS TABLE
SELECT bucket, cluster, job, attempt, node, state, sum(gpu_ms)::BIGINT AS gpu_ms, rules_version, chronic
FROM query_table(entries)
WHERE state <> 'granted'
GROUP BY ALL
HAVING sum(gpu_ms) > 0
UNION ALL
SELECT bucket, cluster, job, attempt, node, 'unmeasured', sum(if(state = 'granted', gpu_ms, -gpu_ms))::BIGINT AS rest, NULL, false
FROM query_table(entries)
WHERE cluster IS NOT NULL
GROUP BY bucket, cluster, job, attempt, node
HAVING rest > 0
