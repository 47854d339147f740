"""Runs the queries of reports on one connection, and keeps what they share in temporary tables."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import duckdb

from stallscope_collector.errors import UserError
from stallscope_correlator.serving.reports.planning.queries import filled
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection, Snapshot
from stallscope_correlator.store.query.catalogue import Catalogue

Row = dict[str, Any]


class QueryRunner:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.results: dict[str, list[Row]] = {}
        """By the full text of the query."""
        self._tables: dict[str, str] = {}

    def fetch(self, name: str, values: Mapping[str, object]) -> list[Row]:
        if (sql := filled(name, values)) not in self.results:
            try:
                self.results[sql] = database.as_dicts(self._execute(filled(name, values, self._as_table)))
            except duckdb.Error as error:
                raise UserError(database.bucket_failure(error) or str(error)) from error
        return self.results[sql]

    def _as_table(self, fragment: str) -> str:
        if fragment not in self._tables:
            table = f"shared_{len(self._tables)}"
            self._execute(f"CREATE TEMP TABLE {table} AS\n{fragment}")
            self._tables[fragment] = table
        return f"FROM {self._tables[fragment]}"

    def _execute(self, sql: str) -> Connection:
        connection, catalogue = self._views
        catalogue.define(self.snapshot, sql)
        return connection.execute(sql)

    @cached_property
    def _views(self) -> tuple[Connection, Catalogue]:
        connection = database.connect()
        return connection, Catalogue(connection)
