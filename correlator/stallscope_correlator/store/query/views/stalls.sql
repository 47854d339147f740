-- Each time that a job was held up, with its cause.
SELECT * EXCLUDE (settled) FROM stored.stalls
