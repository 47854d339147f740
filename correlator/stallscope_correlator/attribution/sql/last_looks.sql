-- The latest look at each GPU that a job may still be holding. It is saved with the state.

WITH latest AS (SELECT max(t) AS t, arg_max(crowd, (t, -crowd)) AS crowd FROM occupants GROUP BY card)
SELECT gpu, t, node, jobs
FROM latest JOIN crowds USING (crowd)
WHERE len(jobs) > 0 AND getvariable('until') - t - 1 <= getvariable('longest_silence_s')
ORDER BY gpu;
