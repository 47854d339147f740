-- Each job's state and activity in each measured second.
SELECT * EXCLUDE (settled) FROM stored.timeline
