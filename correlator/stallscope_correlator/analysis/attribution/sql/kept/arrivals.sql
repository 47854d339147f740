-- Each look that finds a job on a GPU for the first time, or after a silence.

SELECT
    t, tenancies.job, tenancies.node, tenancies.gpu, tenancies.origin, tenancies.share_ms, unseen_s,
    tenancies.job IN (SELECT job FROM seats) AS is_scheduled,
    earlier.job IS NOT NULL AND unseen_s <= getvariable('longest_silence_s') AS held_before
FROM looks
JOIN tenancies USING (crowd)
LEFT JOIN tenancies AS earlier ON earlier.crowd = crowd_before AND earlier.job = tenancies.job
WHERE is_news AND t >= getvariable('start') AND (NOT held_before OR unseen_s > getvariable('longest_gap_s'))
