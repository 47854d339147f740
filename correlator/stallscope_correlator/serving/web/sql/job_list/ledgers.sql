-- The ledger of the jobs on one page.
WITH listed AS (FROM _entries($lo, $hi, NULL) WHERE job IN ({jobs}))
SELECT cluster, job, attempt, state, sum(gpu_ms) / 1000 AS seconds
FROM _usage_of(listed)
GROUP BY cluster, job, attempt, state
