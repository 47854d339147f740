-- Adds up the ledger's rows that are due, by the hour or the day.
SELECT
    epoch_ms(time) // 1000 // period_s * period_s AS time, job, node, state, chronic, cluster, attempt, settled,
    rules_version, sum(gpu_ms)::BIGINT AS gpu_ms
FROM due
GROUP BY ALL
ORDER BY settled, job, node, state
