import signal
import sys
from pathlib import Path

import click

from stallscope_collector.service import config_option
from stallscope_correlator.commands._shared import data_option, example_option, views_of
from stallscope_correlator.reports import rows, terminal

UNBOUNDED_WIDTH = 100_000


@click.command("sql")
@click.argument("query")
@data_option
@example_option
@click.option("--format", "style", type=click.Choice(["table", "json"], case_sensitive=False), default="table")
@config_option
def sql_command(query: str, data: str | None, example: bool, style: str, config: Path | None) -> None:
    """Query the stalls, the ledger and all telemetry with DuckDB's SQL. `SHOW TABLES` lists the views.

    Example: stallscope sql "SELECT state, sum(gpu_ms) / 1000 FROM ledger GROUP BY state" --example
    """
    with views_of(config, data, example) as views:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # DuckDB does not always let Python see Ctrl-C in mid-query.
        result = views.execute(query)
        if result is None:
            raise click.UsageError("the query is empty")
        if style == "json":
            sys.stdout.buffer.writelines(rows.as_json(result))
        else:
            console = terminal.console()
            console.width = console.width if console.is_terminal else UNBOUNDED_WIDTH
            console.print(rows.as_table(result))


COMMAND = sql_command
