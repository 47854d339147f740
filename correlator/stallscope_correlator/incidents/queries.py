"""Runs a `.sql` file over the store's files that overlap a span of time."""

import math
from functools import cache
from typing import Any

import polars as pl

from stallscope_correlator.store import database, node_names
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.schemas import RESULTS, ROLL_UP_DELAY_S


class SqlReader:
    def __init__(self, package: str, snapshot: Snapshot, since: float = -math.inf, until: float = math.inf) -> None:
        """The queries are in the package's `sql/`. Each declares what it reads, as in `--: tables = ["stalls"]`."""
        self._package = package
        self._snapshot = snapshot
        self._since = since
        self._until = until

    def since(self, time: float) -> "SqlReader":
        """One that also skips the files before a time."""
        return SqlReader(self._package, self._snapshot, max(self._since, time), self._until)

    def has(self, table: str) -> bool:
        return any(each.last >= self._since for each in self._snapshot.manifest.files.spans(table))

    def rows(self, name: str, **given: object) -> list[dict[str, Any]]:
        """A frame is given as a table, and anything else as a parameter."""
        query = database.sql_file(self._package, f"sql/{name}")
        with _database().cursor() as cursor:
            database.reach(cursor, self._snapshot)
            cursor.execute(node_names.macro(self._snapshot, temporary=True))
            for table in database.sql_header(query)["tables"]:
                cursor.execute(f"CREATE TEMP VIEW {table} AS {self._select(table)}")
            for key, value in given.items():
                if isinstance(value, pl.DataFrame):
                    database.register(cursor, key, value)
            cursor.execute(query, {key: value for key, value in given.items() if f"${key}" in query})
            return database.as_dicts(cursor)

    def _select(self, table: str) -> str:
        # A result's file is known by when its rows were settled, which for a stall may be long after it began.
        later_s = math.inf if table == "stalls" else 2 * ROLL_UP_DELAY_S + 3600 if table in RESULTS else 0
        return self._snapshot.select(table, self._since, self._until + later_s)


@cache
def _database() -> Connection:
    """Opening one costs more than most queries do. It holds macros alone."""
    return database.connect_for_cycles().execute("CREATE MACRO seconds(time) AS epoch_ms(time) // 1000")
