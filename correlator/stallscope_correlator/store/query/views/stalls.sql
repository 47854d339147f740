SELECT * EXCLUDE (settled) FROM stored.stalls
