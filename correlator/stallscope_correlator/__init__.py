"""The stallscope correlator. Its Python names are internal, except `connect`; see docs/formats.md."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(data: str | PathLike[str]) -> "DuckDBPyConnection":
    """A DuckDB connection whose `sql` and `execute` know the views of a data directory. It takes no lock."""
    from stallscope_correlator.store.query import follow  # DuckDB is slow to import.

    return follow(Path(data).expanduser())
