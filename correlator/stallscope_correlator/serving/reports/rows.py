"""Writes the rows of a query as JSON, CSV, Parquet or a table."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import msgspec
from rich import box
from rich.table import Table

from stallscope_collector.errors import UserError
from stallscope_correlator.serving.reports.terminal import text
from stallscope_correlator.store.database import Connection

MOST_TABLE_ROWS = 1000
_STARTS_OF_FORMULAS = ("=", "+", "-", "@", "\t", "\r", "\n")
_JSON = msgspec.json.Encoder(decimal_format="number")


def as_json(result: Connection) -> Iterator[bytes]:
    """A list of objects, in pieces, so that a large result is never held whole."""
    names, separator = names_of(result), b"\n"
    yield b"["
    while rows := result.fetchmany(10_000):
        try:
            yield separator + b",\n".join(_JSON.encode(dict(zip(names, row, strict=True))) for row in rows)
        except TypeError as error:
            raise UserError(f"a column has no form in JSON, so cast it to VARCHAR: {error}") from None
        separator = b",\n"
    yield b"\n]\n"


def as_csv(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """A header and then each row, with its line end. Text that a spreadsheet would run gets an apostrophe in front."""
    for row in chain([names], rows):
        line = io.StringIO()
        csv.writer(line).writerow(inert(_shown(value)) for value in row)
        yield line.getvalue()


def inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_STARTS_OF_FORMULAS) else value


def as_parquet(result: duckdb.DuckDBPyRelation | None) -> Iterator[bytes]:
    if result is None:
        raise UserError("the last statement gives no rows")
    with TemporaryDirectory(prefix="stallscope-") as scratch:
        result.write_parquet(str(path := Path(scratch, "result.parquet")))
        with path.open("rb") as file:
            yield from iter(lambda: file.read(2**20), b"")


def as_table(result: Connection) -> Table:
    names, rows = names_of(result), result.fetchmany(MOST_TABLE_ROWS + 1)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")
    for index, name in enumerate(names):
        numeric = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(text(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows[:MOST_TABLE_ROWS]:
        table.add_row(*(text("NULL", "dim") if value is None else text(_shown(value)) for value in row))
    if len(rows) > MOST_TABLE_ROWS:
        table.caption = f"The first {MOST_TABLE_ROWS:,} rows. --format csv, json or parquet gives all."
    return table


def _shown(value: Any) -> Any:
    return "; ".join(map(str, value)) if isinstance(value, list) else value


def streamed(result: Connection) -> Iterator[tuple[Any, ...]]:
    while rows := result.fetchmany(10_000):
        yield from rows


def names_of(result: Connection) -> list[str]:
    """A name that a query repeats is numbered, or JSON would lose the column."""
    seen: Counter[str] = Counter()
    names = []
    for name, *_ in result.description or ():
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return names
