from pathlib import Path

import click
import msgspec

from stallscope_collector.config import load
from stallscope_collector.service import config_option
from stallscope_correlator.commands._shared import print_jobs, replayed
from stallscope_correlator.reports import results
from stallscope_correlator.settings import CorrelatorSettings


@click.command("replay")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--data", type=click.Path(file_okay=False, path_type=Path), help="Keep the rows and results here.")
@click.option("--json", "as_json", is_flag=True, help="Print the stalls and the ledger as one JSON object.")
@config_option
def replay_command(files: tuple[Path, ...], data: Path | None, as_json: bool, config: Path | None) -> None:
    """Explain recordings, one for each node.

    Example: stallscope replay gpu01.jsonl.gz gpu02.jsonl.gz
    """
    with replayed(files, data, load(config, "correlator", CorrelatorSettings)) as views:
        if as_json:
            click.echo(msgspec.json.format(msgspec.json.encode(results.results(views))))
        else:
            print_jobs(views, results.jobs(views)[::-1])


COMMAND = replay_command
