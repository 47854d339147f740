"""Opens the SQL views of a data directory: the files in `views/`, `macros/` and `tables/`, and the generated ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import duckdb

from stallscope_collector.errors import UserError
from stallscope_correlator.store import database, manifest
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.query.catalogue import Catalogue


@contextmanager
def open_views(folder: Path, used_in: str | None = None) -> Iterator[Connection]:
    """A connection to what is published now. It takes no lock, so it works beside a running correlator."""
    snapshot = Snapshot(folder, manifest.read(folder))
    try:
        with database.connect() as connection:
            if used_in is None:
                yield cast(Connection, _OnDemand(connection, snapshot))
            else:
                define(connection, snapshot, used_in)
                yield connection
    except duckdb.Error as error:
        raise UserError(database.bucket_failure(error) or str(error)) from error


def define(connection: Connection, snapshot: Snapshot, used_in: str | None = None) -> None:
    """Create the views and macros. Given some SQL, create only those that it needs, which is quicker."""
    Catalogue(connection).define(snapshot, used_in)


class _OnDemand:
    """A connection that creates each view when `sql` or `execute` is first given a query that names it."""

    def __init__(self, connection: Connection, snapshot: Snapshot) -> None:
        self._connection = connection
        self._snapshot = snapshot
        self._catalogue = Catalogue(connection)

    def sql(self, query: str, **options: Any) -> duckdb.DuckDBPyRelation:
        return self._ready_for(query).sql(query, **options)

    def execute(self, query: str, parameters: object = None) -> Connection:
        return self._ready_for(query).execute(query, parameters)

    def __getattr__(self, name: str) -> object:
        return getattr(self._connection, name)

    def _ready_for(self, query: str) -> Connection:
        self._catalogue.define(self._snapshot, query)
        return self._connection
