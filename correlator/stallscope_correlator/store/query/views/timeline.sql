SELECT * EXCLUDE (settled) FROM stored.timeline
