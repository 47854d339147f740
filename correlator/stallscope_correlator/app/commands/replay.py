"""`stallscope replay`: analyses agents' recordings and explains their jobs."""

from pathlib import Path

import click

from stallscope_collector.config import load
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import print_json, replayed
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports import results, terminal
from stallscope_correlator.serving.reports.attempts import attempts
from stallscope_correlator.serving.reports.explain import explain
from stallscope_correlator.store.database import Connection


@click.command("replay")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--data", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Keep the rows and results here."
)
@click.option("--json", "as_json", is_flag=True, help="Print the stalls and the ledger as one JSON object.")
@config_option
def replay_command(files: tuple[Path, ...], data: Path | None, as_json: bool, config: Path | None) -> None:
    """Explain recordings, one for each node, or a file from `export-incident`.

    \b
    Example: stallscope replay gpu01.jsonl.gz gpu02.jsonl.gz
    """
    with replayed(files, data, load(config, "correlator", CorrelatorSettings)) as views:
        if as_json:
            print_json(results.results(views))
        else:
            _print_jobs(views)


def _print_jobs(views: Connection) -> None:
    console = terminal.console()
    if not (found := attempts(views)):
        console.print("No process was seen on any GPU.")
    for index, attempt in enumerate(reversed(found)):
        console.line(2 if index else 0)
        console.print(explain(views, attempt, console.width))


COMMAND = replay_command
