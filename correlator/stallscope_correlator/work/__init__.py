"""Work on history, as tasks that this process or a Dask cluster runs. See docs/dask.md.

A task can be pickled and run twice. It reads a snapshot and stages new files, which only the store's owner publishes.
"""
