SELECT
    epoch_ms(time) // 1000 // period_s * period_s AS time, job, node, state, chronic, cluster, attempt, settled,
    sum(gpu_ms)::BIGINT AS gpu_ms, max(rules_version) AS rules_version
FROM due
GROUP BY ALL
ORDER BY settled, job, node, state
