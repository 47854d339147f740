-- Each time that a job was held up, with its cause.
SELECT * EXCLUDE (settled) REPLACE (chronic IS TRUE AS chronic) FROM stored.stalls
