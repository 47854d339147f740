"""`stallscope sql`: runs a query on a data directory or a running correlator."""

import io
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import click
from rich.console import Console
from rich.table import Table

from stallscope_collector.config import load
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, example_option, views_of
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports import rows, terminal
from stallscope_correlator.serving.sql_port import statements
from stallscope_correlator.store import query as query_views
from stallscope_correlator.store.database import Connection

UNBOUNDED_WIDTH = 100_000
FORMATS = ("table", "csv", "json", "parquet")


@click.command("sql")
@click.argument("query", required=False)
@data_option
@example_option
@click.option(
    "--server",
    metavar="URL",
    help="Ask a running correlator, at postgresql://USER@HOST:PORT. The password is in PGPASSWORD or ~/.pgpass.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="[default: by the ending of --output, or else table]",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option("--print-views", is_flag=True, help="In place of a query: the SQL that creates the views in any DuckDB.")
@config_option
def sql_command(
    query: str | None,
    data: str | None,
    example: bool,
    server: str | None,
    style: str | None,
    output: Path | None,
    print_views: bool,
    config: Path | None,
) -> None:
    """Query the stalls, the ledger and all telemetry with DuckDB's SQL. `SHOW TABLES` lists the main views.

    \b
    Example: stallscope sql "SELECT state, sum(gpu_ms) / 1000 FROM ledger GROUP BY state" --example
    """
    if print_views:
        if query or server or example:
            raise click.UsageError("--print-views takes a data directory, and no query")
        script = query_views.definitions(load(config, "correlator", CorrelatorSettings, data=data).data)
        with _destination(output) as stream:
            stream.writelines(f"{statement}\n;\n".encode() for statement in script)
        return
    if not query or not statements.split(query):
        raise click.UsageError("the query is empty")
    ending = output.suffix[1:].lower() if output else ""
    style = style or (ending if ending in FORMATS else "table")
    if style == "parquet" and not output and sys.stdout.isatty():
        raise click.UsageError("Parquet is not for a terminal: give --output FILE")
    if server is not None and (data or example):
        raise click.UsageError("give only one of --server, --data and --example")
    with _source(query, server, config, data, example) as (connection, sql), _destination(output) as stream:
        _write(connection, sql, style, stream)


@contextmanager
def _source(
    query: str, server: str | None, config: Path | None, data: str | None, example: bool
) -> Iterator[tuple[Connection, str]]:
    if server is not None:
        from stallscope_correlator.serving.sql_port.client import (
            fetched,  # Only this needs psycopg, which is slow to import.
        )

        with fetched(server, query, warn=partial(click.echo, err=True)) as result:
            yield result
        return
    with views_of(config, data, example) as views:
        # DuckDB does not always let Python see Ctrl-C in mid-query.
        before = signal.signal(signal.SIGINT, signal.SIG_DFL)
        try:
            yield views, query
        finally:
            signal.signal(signal.SIGINT, before)


@contextmanager
def _destination(output: Path | None) -> Iterator[IO[bytes]]:
    """A query that fails leaves the file as it was."""
    if output is None:
        yield sys.stdout.buffer
        return
    with TemporaryFile() as draft:
        yield draft
        draft.seek(0)
        with output.open("wb") as file:
            shutil.copyfileobj(draft, file)


def _write(connection: Connection, sql: str, style: str, stream: IO[bytes]) -> None:
    if style == "parquet":
        stream.writelines(rows.as_parquet(connection.sql("\n;".join(statements.split(sql)))))
        return
    result = connection.execute(sql)
    if style == "json":
        stream.writelines(rows.as_json(result))
    elif style == "csv":
        lines = rows.as_csv(rows.names_of(result), rows.streamed(result))
        shown = map(terminal.without_controls, lines) if stream.isatty() else lines
        stream.writelines(line.encode() for line in shown)
    else:
        _print(rows.as_table(result), stream)


def _print(table: Table, stream: IO[bytes]) -> None:
    if stream is sys.stdout.buffer:
        console = terminal.console()
        console.width = console.width if console.is_terminal else UNBOUNDED_WIDTH
        console.print(table)
    else:
        Console(file=(text := io.StringIO()), width=UNBOUNDED_WIDTH, color_system=None).print(table)
        stream.write(text.getvalue().encode())


COMMAND = sql_command
