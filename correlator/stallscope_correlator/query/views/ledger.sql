-- A minute is stored in pieces, as its seconds settle.
SELECT time, job, node, state, sum(gpu_ms)::BIGINT AS gpu_ms, max(rules_version) AS rules_version, cluster, attempt
FROM stored.ledger
GROUP BY ALL
