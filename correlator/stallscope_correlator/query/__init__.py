"""The SQL that users see: the files in `views/` and `macros/`, and what `generated` derives from the tables."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path

import duckdb

from stallscope_collector.errors import UserError
from stallscope_correlator.query.generated import GENERATED
from stallscope_correlator.store import database, manifest
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.schemas import SCHEMAS, SIGHTINGS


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
    makers = _makers()
    wanted = set(_names(used_in)) if used_in is not None else {name for name in makers if not name.startswith("_")}
    statements: dict[str, str] = {}
    while wanted:
        name = wanted.pop()
        statements[name] = makers[name](snapshot)
        wanted |= _needs(name, statements[name]) - statements.keys()
    connection.execute("CREATE SCHEMA IF NOT EXISTS stored")
    for name in TopologicalSorter({name: _needs(name, sql) for name, sql in statements.items()}).static_order():
        connection.execute(statements[name])


@cache
def _makers() -> dict[str, Callable[[Snapshot], str]]:
    """What gives the statement for each name. A table that has a file in `views/` is `stored.TABLE` instead."""
    written = _written()
    makers: dict[str, Callable[[Snapshot], str]] = {}
    for table in SCHEMAS.keys() - {*SIGHTINGS, "ledger_days"}:
        makers["stored." * (table in written) + table] = _plain_view("stored." * (table in written) + table, table)
    return makers | GENERATED | {name: _fixed(statement) for name, statement in written.items()}


def _plain_view(name: str, table: str) -> Callable[[Snapshot], str]:
    return lambda snapshot: f"CREATE OR REPLACE VIEW {name} AS {snapshot.select(table)}"


def _fixed(statement: str) -> Callable[[Snapshot], str]:
    return lambda _: statement


@cache
def _written() -> dict[str, str]:
    """The statement that each file stands for."""
    statements = {}
    for folder, statement in (("views", "CREATE OR REPLACE VIEW {name} AS {text}"), ("macros", "{text}")):
        for path in files(__package__).joinpath(folder).iterdir():
            name = path.name.removesuffix(".sql")
            statements[name] = statement.format(name=name, text=path.read_text(encoding="utf-8"))
    return statements


def _needs(name: str, statement: str) -> frozenset[str]:
    """Generated statements hold long lists of files, and refer only to macros that begin with an underscore."""
    if name in _written():
        return _names(statement) - {name}
    return frozenset(re.findall(r"\b(_\w+)\(", statement) if name.endswith("_over") else ())


@lru_cache(maxsize=1024)
def _names(sql: str) -> frozenset[str]:
    """The tables, views and macros that some SQL may refer to. A column of the same name does no harm."""
    words = set(re.findall(r"\w+", re.sub(r"(?m)^\s*--.*", "", sql.lower())))
    if "stored" in words:
        words |= {f"stored.{word}" for word in words}
    return frozenset(words & _makers().keys())
