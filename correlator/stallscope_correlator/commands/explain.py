from pathlib import Path

import click

from stallscope_collector.service import config_option
from stallscope_correlator.commands._shared import data_option, example_option, print_jobs, views_of


@click.command("explain")
@click.argument("job")
@data_option
@example_option
@config_option
def explain_command(job: str, data: str | None, example: bool, config: Path | None) -> None:
    """Show a job's timeline, stalls and ledger.

    Example: stallscope explain 4104 --example
    """
    with views_of(config, data, example) as views:
        print_jobs(views, [job])


COMMAND = explain_command
