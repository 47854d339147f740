SELECT *, hash(cluster, job, attempt) AS attempt_key FROM ($job_usage)
