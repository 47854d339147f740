"""The SQL that users see: a view for each file in `views/` and each table without one, and the macros in `macros/`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path

import duckdb

from stallscope_collector.errors import UserError
from stallscope_correlator.store import database, manifest
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.schemas import SCHEMAS


@contextmanager
def open_views(folder: Path, used_in: str | None = None) -> Iterator[Connection]:
    """A connection to what is published now. It takes no lock, so it works beside a running correlator."""
    snapshot = Snapshot(folder, manifest.read(folder))
    try:
        with database.connect() as connection:
            define(connection, snapshot, used_in)
            yield connection
    except duckdb.Error as error:
        raise UserError(str(error)) from error


def define(connection: Connection, snapshot: Snapshot, used_in: str | None = None) -> None:
    """Create the views and macros. Given some SQL, create only those that it needs, which is quicker."""
    written = _written()
    wanted, needs = _names(used_in) if used_in is not None else {*SCHEMAS, *written}, {}
    while wanted:
        name = wanted.pop()
        needs[name] = _names(written.get(name, "")) - {name}
        wanted |= needs[name] - needs.keys()
    connection.execute("CREATE SCHEMA IF NOT EXISTS stored")
    for name in TopologicalSorter(needs).static_order():
        if name in SCHEMAS:
            connection.execute(
                f"CREATE OR REPLACE VIEW {'stored.' * (name in written)}{name} AS {snapshot.select(name)}"
            )
        if name in written:
            connection.execute(written[name])


@cache
def _written() -> dict[str, str]:
    """The statement that each file stands for."""
    statements = {}
    for folder, statement in (("views", "CREATE OR REPLACE VIEW {name} AS {text}"), ("macros", "{text}")):
        for path in files(__package__).joinpath(folder).iterdir():
            name = path.name.removesuffix(".sql")
            statements[name] = statement.format(name=name, text=path.read_text(encoding="utf-8"))
    return statements


def _names(sql: str) -> set[str]:
    """The tables, views and macros that some SQL may refer to. A column of the same name does no harm."""
    return set(re.findall(r"\w+", re.sub(r"(?m)^\s*--.*", "", sql.lower()))) & {*SCHEMAS, *_written()}
