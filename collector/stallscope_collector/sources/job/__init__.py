"""Sources for a job's own progress, and for what a job waits for while its GPUs wait."""
