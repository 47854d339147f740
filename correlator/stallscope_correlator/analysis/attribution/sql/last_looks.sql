-- The latest look at each GPU that a job may still be holding. It is saved with the state.

SELECT gpu, t, node, jobs, used
FROM looks JOIN crowds USING (crowd)
WHERE next_t IS NULL AND len(jobs) > 0 AND getvariable('until') - t - 1 <= getvariable('longest_silence_s')
ORDER BY gpu
