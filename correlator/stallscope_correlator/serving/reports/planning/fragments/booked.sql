-- The ledger's GPU-hours and cost, with one key for each attempt.
SELECT *, hash(cluster, job, attempt) AS attempt_key FROM ($job_usage)
