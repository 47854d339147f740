-- The best time between checkpoints for each size of job, by the site's own rate of killed jobs.
FROM checkpoint_intervals($since, $until)
