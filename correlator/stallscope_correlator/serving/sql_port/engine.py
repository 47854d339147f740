"""Runs users' statements on a DuckDB that is locked down."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import msgspec

from stallscope_collector.errors import UserError
from stallscope_correlator.serving.sql_port import columns, fixed_answers, oids, parameters, pg_catalog, read_only_check
from stallscope_correlator.serving.sql_port.copy_rows import CopyEncoder
from stallscope_correlator.serving.sql_port.errors import SqlError, SqlState
from stallscope_correlator.serving.sql_port.restricted_duckdb import connect, explained
from stallscope_correlator.serving.sql_port.worker_messages import (
    Done,
    Failed,
    Reply,
    Request,
    ResultColumn,
    ResultColumns,
    ResultRows,
    WorkerSetup,
    is_binary,
)
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import VERSION, Manifest
from stallscope_correlator.store.query.catalogue import Catalogue
from stallscope_correlator.store.query.listing import with_short_listing

LARGEST_ROW = 2**24
MOST_COLUMNS = 1664
_LONGEST_NAME = 1000
_BATCH_BYTES = 2**16
_FOLDER = Path("/proc/self/cwd")
"""The data directory. Its own name may look like a pattern, for which DuckDB would list folders that it may not."""
_AS_TEXT = "SELECT CASE WHEN false THEN COLUMNS(*) END, COLUMNS(*)::VARCHAR FROM (\n{}\n)"
"""Each column twice: empty, for its type, and as text. Asking for the types first would plan the query twice."""

_RowEncoder = Callable[[Sequence[str | None]], bytes]


class QueryEngine:
    def __init__(self, setup: WorkerSetup) -> None:
        self.interrupted = False
        self._setup = setup
        self._connection = connect(setup)
        self._views = Catalogue(self._connection)
        self._snapshot = Snapshot(_FOLDER, Manifest(VERSION))
        self._has_pg_catalog = False

    def follow(self, manifest: msgspec.Raw) -> None:
        self._snapshot = Snapshot(_FOLDER, msgspec.msgpack.decode(manifest, type=Manifest))

    def interrupt(self) -> None:
        """Called from another thread."""
        self.interrupted = True
        self._connection.interrupt()

    def answer(self, request: Request) -> Iterator[Reply]:
        try:
            yield from self._results(request)
        except (SqlError, UserError, duckdb.Error, MemoryError) as error:
            failure = explained(error, self._setup, self.interrupted)
            yield Failed(failure.state, str(failure)[:_BATCH_BYTES])
        else:
            yield Done()

    def _results(self, request: Request) -> Iterator[Reply]:
        self._connection.abort()
        sql = self._prepared(request.sql)
        if request.describe_only:
            yield ResultColumns(self._described(sql, parameters.examples(request.parameters)))
            return
        values = parameters.values(request.parameters)
        found = self._execute(sql, values)
        if request.described_columns and len(request.described_columns) != len(found):
            raise SqlError(SqlState.NOT_SUPPORTED, "the columns have changed since this statement was prepared")
        shown = list(request.described_columns or found)
        yield ResultColumns(shown)
        if request.copy:
            copy = CopyEncoder(request.copy, shown)
            yield ResultRows(0, copy.start())
            yield from self._rows(copy.row, len(shown))
            yield ResultRows(0, copy.end())
        else:
            encoders = [columns.encoder(oid, is_binary(request.formats, at)) for at, (_, oid) in enumerate(shown)]
            yield from self._rows(partial(columns.data_row, encoders), len(shown))

    def _prepared(self, given: str) -> str:
        """The statement as DuckDB will run it, once it has been checked and its views exist."""
        sql = with_short_listing(fixed_answers.translate(given))
        if reads_catalogue := pg_catalog.is_asked_by(sql):
            sql = pg_catalog.rewritten(sql)
        read_only_check.check(self._connection, sql)
        if reads_catalogue and not self._has_pg_catalog:
            self._views.define(self._snapshot)
            pg_catalog.create(self._connection)
            self._has_pg_catalog = True
        self._views.define(self._snapshot, used_in=pg_catalog.without_own_names(sql) if reads_catalogue else sql)
        return sql

    def _described(self, sql: str, values: list[object]) -> list[ResultColumn]:
        relation = self._connection.sql(sql, params=values or None)
        return _columns(relation.description)

    def _execute(self, sql: str, values: list[object]) -> list[ResultColumn]:
        twice = self._connection.execute(_AS_TEXT.format(sql), values).description
        found = _columns(twice[: len(twice) // 2])
        names = {name.lower() for name, _ in found}
        if any(name.endswith("_1") and name.removesuffix("_1") in names for name in names):
            self._connection.abort()  # A subquery numbers the names that are repeated, so ask for the real ones.
            found = self._described(sql, values)
            self._connection.execute(_AS_TEXT.format(sql), values)
        return found

    def _rows(self, encode: _RowEncoder, width: int) -> Iterator[ResultRows]:
        count, batch, size = 0, [], 0
        while rows := self._connection.fetchmany(2048):
            if self.interrupted:
                raise SqlError(SqlState.CANCELLED, "the query was cancelled")
            if (count := count + len(rows)) > self._setup.max_rows:
                raise SqlError(
                    SqlState.LIMIT_EXCEEDED, f"the result has more than {self._setup.max_rows:,} rows (`max_rows`)"
                )
            for row in rows:
                batch.append(_encoded(encode, row[width:]))
                if (size := size + len(batch[-1])) >= _BATCH_BYTES:
                    yield ResultRows(len(batch), b"".join(batch))
                    batch, size = [], 0
        if batch:
            yield ResultRows(len(batch), b"".join(batch))


def _columns(description: Sequence[Sequence[Any]]) -> list[ResultColumn]:
    if len(description) > MOST_COLUMNS:
        raise SqlError(SqlState.LIMIT_EXCEEDED, f"a result may have at most {MOST_COLUMNS:,} columns")
    return [ResultColumn(name[:_LONGEST_NAME], columns.OIDS.get(kind.id, oids.TEXT)) for name, kind, *_ in description]


def _encoded(encode: _RowEncoder, row: Sequence[str | None]) -> bytes:
    try:
        message = encode(row)
    except (ValueError, OverflowError, struct.error) as error:
        raise SqlError(
            SqlState.BAD_DATA, f"a value does not fit its column's binary form, so cast it: {error}"
        ) from None
    if len(message) > LARGEST_ROW:
        raise SqlError(SqlState.LIMIT_EXCEEDED, f"a row may have at most {LARGEST_ROW:,} bytes")
    return message
