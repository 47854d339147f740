-- The GPUs that a job held, and what findings call them.

SELECT DISTINCT node, gpu, place FROM gpu_work WHERE job = $job AND t >= $since - 5 AND t < $until
