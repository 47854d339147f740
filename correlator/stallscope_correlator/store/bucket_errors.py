"""The errors of remote storage."""

from collections import deque

from stallscope_collector.errors import UserError

failed_reads = deque[str](maxlen=1)
"""Why DuckDB's last read from a bucket failed. DuckDB drops the exception, and raises one with a traceback as text."""


class BucketError(UserError):
    """The store cannot be reached, or refuses."""


class ConflictError(BucketError):
    """The object is not the version that a put was conditional on."""
