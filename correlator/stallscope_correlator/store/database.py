"""DuckDB over the Parquet files of one manifest."""

import glob
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from stallscope_correlator.store.manifest import Manifest
from stallscope_correlator.store.schemas import SCHEMAS, TEXTS, TIME

Connection = duckdb.DuckDBPyConnection
_SQL_TYPES: dict[Any, str] = {
    TIME: "TIMESTAMPTZ",
    TEXTS: "VARCHAR[]",
    pl.List(pl.Int64): "BIGINT[]",
    pl.String(): "VARCHAR",
    pl.Boolean(): "BOOLEAN",
    pl.Int32(): "INTEGER",
    pl.Int64(): "BIGINT",
    pl.Float32(): "FLOAT",
    pl.Float64(): "DOUBLE",
}


def connect() -> Connection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def register(connection: Connection, name: str, frame: pl.DataFrame) -> None:
    connection.register(name, _ArrowStream(frame))


class _ArrowStream:
    """Given a polars frame itself, DuckDB would go through pyarrow."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    manifest: Manifest

    def select(self, table: str, first: float = -math.inf, last: float = math.inf) -> str:
        """A query for the table, over the files that reach into the span. A column that a file lacks is null."""
        nulls = ", ".join(f'NULL::{_SQL_TYPES[dtype]} AS "{name}"' for name, dtype in SCHEMAS[table].items())
        query = f"SELECT {nulls} WHERE false"
        parts = [
            part for part in self.manifest.parts if part.table == table and part.last >= first and part.first <= last
        ]
        if parts:
            paths = ", ".join(_literal_path(self.folder / part.path) for part in parts)
            query += f" UNION ALL BY NAME FROM read_parquet([{paths}], union_by_name = true, hive_partitioning = false)"
        return query


def _literal_path(path: Path) -> str:
    return str(duckdb.ConstantExpression(glob.escape(str(path.absolute()))))
