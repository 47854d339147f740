"""Follows Slurm 22.05 and later. Every format is read into a `SlurmAttempt`, so that all give the same records."""
