"""Where data comes from: agents' batches, schedulers, topology files and imports."""
