"""Slurm, from 22.05 on. Every format is read into an `Attempt`, so that all give the same records."""
