-- The ledger of the jobs on one page.
SELECT cluster, job, attempt, state, sum(gpu_ms) / 1000 AS seconds
FROM usage(to_timestamp($lo // 1000), to_timestamp($hi // 1000))
WHERE job IN ({jobs})
GROUP BY cluster, job, attempt, state
