-- Allocated GPU time by hour, attempt, node and state.
SELECT to_timestamp(bucket // 1000) AS time, job, node, state, gpu_ms, rules_version, cluster, attempt, chronic
FROM _usage(0::BIGINT, 100_000_000_000_000, INTERVAL 1 HOUR)
