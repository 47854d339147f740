-- The GPUs that each job held, and what findings call them. A fault may have taken its process off one just before.

SELECT DISTINCT job, node, gpu, place FROM gpu_work WHERE t >= $since - 5 AND t < $until
