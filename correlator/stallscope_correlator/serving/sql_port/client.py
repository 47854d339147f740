"""Fetches a result from a running correlator into a local DuckDB, with the types that it had there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import duckdb
import polars as pl
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from stallscope_collector.errors import UserError
from stallscope_correlator.serving.sql_port import columns, statements
from stallscope_correlator.store import database
from stallscope_correlator.store.database import Connection
from stallscope_correlator.store.query.listing import with_short_listing

_UNLESS_GIVEN = {"connect_timeout": "10", "application_name": "stallscope"}


@contextmanager
def fetched(url: str, sql: str, warn: Callable[[str], None]) -> Iterator[tuple[Connection, str]]:
    """A connection, and the query that gives the result of the last statement on it."""
    try:
        *earlier, last = statements.split(sql)
        with _connect(url) as server, database.connect() as local:
            server.add_notice_handler(lambda notice: warn(notice.message_primary or ""))
            for statement in earlier:
                server.execute(statement.encode())
            yield local, _fetch(server, with_short_listing(last), local)
    except (psycopg.Error, duckdb.Error) as error:
        raise UserError(str(error).strip()) from error


def _connect(url: str) -> psycopg.Connection:
    try:
        options = conninfo_to_dict(url)
    except psycopg.Error:  # Its message would repeat the URL, and any password in it.
        raise UserError("write the server as postgresql://USER@HOST:PORT") from None
    if "password" in options:
        raise UserError("other users can read a command line, so put the password in PGPASSWORD or ~/.pgpass")
    server = psycopg.connect(psycopg.conninfo.make_conninfo("", **_UNLESS_GIVEN | options), autocommit=True)
    for oid in set(columns.OIDS.values()):
        server.adapters.register_loader(oid, TextLoader)
    return server


def _fetch(server: psycopg.Connection, sql: str, local: Connection) -> str:
    result = server.execute(sql.encode())
    if not result.description:
        raise UserError("the last statement gives no rows")
    texts = {f"c{index}": pl.String for index in range(len(result.description))}
    frames = [pl.DataFrame(rows, texts, orient="row") for rows in iter(lambda: result.fetchmany(50_000), [])]
    database.register(local, "fetched", pl.concat([pl.DataFrame(schema=texts), *frames]))
    # The protocol has fewer types than DuckDB. Parsing each one keeps a server from writing our SQL.
    types = [local.sqltype(row[1]) for row in server.execute(f"DESCRIBE FROM (\n{sql}\n)".encode())]
    names = [column.name.replace('"', '""') for column in result.description]
    casts = (f'{text}::{kind} AS "{name}"' for text, kind, name in zip(texts, types, names, strict=True))
    return f"SELECT {', '.join(casts)} FROM fetched"
