"""Opens the SQL views of a data directory: the files in `views/`, `macros/` and `tables/`, and the generated ones."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self, cast

import duckdb

from stallscope_collector.errors import UserError
from stallscope_correlator.store import database, manifest
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.query.catalogue import Catalogue
from stallscope_correlator.store.query.listing import with_short_listing


@contextmanager
def open_views(folder: Path, used_in: str | None = None) -> Iterator[Connection]:
    """A connection to what is published now. It takes no lock, so it works beside a running correlator."""
    snapshot = Snapshot(folder, manifest.read(folder))
    try:
        with database.connect() as connection:
            if used_in is None:
                yield cast(Connection, _OnDemand(connection, lambda: snapshot))
            else:
                define(connection, snapshot, used_in)
                yield connection
    except duckdb.Error as error:
        raise UserError(database.bucket_failure(error) or str(error)) from error


def define(connection: Connection, snapshot: Snapshot, used_in: str | None = None) -> None:
    """Create the views and macros. Given some SQL, create only those that it needs, which is quicker."""
    Catalogue(connection).define(snapshot, used_in)


def follow(folder: Path) -> Connection:
    """A long-lived connection, on which each query sees what is published at that moment."""
    Snapshot.of(folder)  # A wrong folder is reported here, not at the first query.
    return cast(Connection, _OnDemand(database.connect(), lambda: Snapshot.of(folder)))


def definitions(folder: Path) -> list[str]:
    """The statements that create every view and macro, over the files that are published now."""
    statements: list[str] = []
    snapshot = Snapshot.of(folder)
    if snapshot.manifest.origin:
        raise UserError("some of this data is in a bucket, which only stallscope can read: use the SQL port")
    Catalogue(cast(Connection, SimpleNamespace(execute=statements.append))).define(snapshot)
    return ["SET TimeZone = 'UTC'", *statements]


class _OnDemand:
    """A connection that creates each view when `sql` or `execute` is first given a query that names it."""

    def __init__(self, connection: Connection, snapshot: Callable[[], Snapshot]) -> None:
        self._connection = connection
        self._snapshot = snapshot
        self._catalogue = Catalogue(connection)

    def sql(self, query: str, **options: Any) -> duckdb.DuckDBPyRelation:
        return self._connection.sql(self._prepared(query), **options)

    def execute(self, query: str, parameters: object = None) -> Connection:
        return self._connection.execute(self._prepared(query), parameters)

    def __getattr__(self, name: str) -> object:
        return getattr(self._connection, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def _prepared(self, query: str) -> str:
        self._catalogue.define(self._snapshot(), query := with_short_listing(query))
        return query
