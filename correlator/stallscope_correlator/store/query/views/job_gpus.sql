-- The GPUs of each attempt, as agents saw them.
SELECT cluster, job, attempt, node, gpu, min(time) AS first_time, arg_min(origin, time) AS origin
FROM stored.job_gpus
GROUP BY cluster, job, attempt, node, gpu
