"""Roll-ups, retention and compaction, as tasks for this process or a Dask cluster. See docs/operations.md."""
