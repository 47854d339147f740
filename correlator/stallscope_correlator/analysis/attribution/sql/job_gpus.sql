-- The moments at which a job was found on a GPU.

SELECT t AS time, job, node, gpu, origin FROM arrivals WHERE NOT held_before AND t >= getvariable('settled')
