-- The ledger of all matching attempts together. `granted` is what their schedulers allocated.
SELECT state, sum(gpu_ms) / 1000 AS seconds, coalesce(sum(gpu_ms) FILTER (cluster IS NOT NULL), 0) / 1000 AS scheduled
FROM _entries($lo, $hi, NULL)
WHERE hash(cluster, job, attempt) IN (SELECT key FROM matching)
GROUP BY state
