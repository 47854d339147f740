"""DuckDB over the Parquet files of one manifest."""

import glob
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from stallscope_correlator.store.manifest import Manifest, Part
from stallscope_correlator.store.schemas import FOLDS, RESULTS, SCHEMAS, TEXTS, TIME

Connection = duckdb.DuckDBPyConnection
_ALWAYS = (-(2**62), 2**62)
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

    def parts(self, table: str) -> list[Part]:
        return [part for part in self.manifest.parts if part.table == table]

    def folded_until(self, table: str) -> int:
        """How far a result is in its coarser form. It needs no upkeep: withdrawing results takes it back too."""
        return max((part.last for part in self.parts(FOLDS[table])), default=0)

    def select(self, table: str, first: float = -math.inf, last: float = math.inf) -> str:
        """A query for the table, over the files that reach into the span. A column that a file lacks is null."""
        return self.select_parts(
            table, [part for part in self.parts(table) if part.last >= first and part.first <= last]
        )

    def select_parts(self, table: str, parts: list[Part]) -> str:
        listed = text("\n".join(part.path for part in parts))
        return self._select(table, f"string_split({listed}, chr(10))") if parts else _nothing(table)

    def select_between(self, table: str, first: str, last: str) -> str:
        """Like `select`, for a macro: the span is two SQL expressions, and results are chosen by their `time`."""
        if not (parts := self.parts(table)):
            return _nothing(table)
        # DuckDB cannot read no files, so the smallest always counts. One text binds faster than a list of thousands.
        spans = {part.path: _times(part) for part in parts} | {min(parts, key=lambda part: part.rows).path: _ALWAYS}
        listed = text("\n".join(f"{begins} {ends} {path}" for path, (begins, ends) in spans.items()))
        reaches = (
            f"split_part(line, ' ', 1)::BIGINT <= coalesce({last}, {_ALWAYS[0]}) "
            f"AND split_part(line, ' ', 2)::BIGINT >= coalesce({first}, {_ALWAYS[1]})"
        )
        return self._select(
            table, f"[split_part(line, ' ', 3) FOR line IN string_split({listed}, chr(10)) IF {reaches}]"
        )

    def _select(self, table: str, paths: str) -> str:
        folder = text(glob.escape(f"{self.folder.absolute()}/"))
        return f"SELECT * FROM read_parquet([{folder} || path FOR path IN {paths}], {_options(table)})"


def _times(part: Part) -> tuple[int, int]:
    return part.times or (_ALWAYS if part.table in RESULTS else (part.first, part.last))


@cache
def _options(table: str) -> str:
    """Stating the columns spares DuckDB from opening every file to learn them."""
    columns = ", ".join(
        f"'{name}': {{name: '{name}', type: '{_SQL_TYPES[dtype]}', default_value: NULL}}"
        for name, dtype in SCHEMAS[table].items()
    )
    return f"schema = MAP {{{columns}}}, hive_partitioning = false"


@cache
def _nothing(table: str) -> str:
    nulls = ", ".join(f'NULL::{_SQL_TYPES[dtype]} AS "{name}"' for name, dtype in SCHEMAS[table].items())
    return f"SELECT {nulls} WHERE false"


def text(value: str) -> str:
    """As an SQL constant."""
    return str(duckdb.ConstantExpression(value))
