from pathlib import Path

import click

from stallscope_collector.service import config_option
from stallscope_correlator.commands._shared import data_option, example_option, views_of
from stallscope_correlator.reports import terminal
from stallscope_correlator.reports.attempts import find
from stallscope_correlator.reports.explain import explain


@click.command("explain")
@click.argument("job")
@click.option("--cluster", help="Its cluster, if several have such a job.")
@click.option("--attempt", type=int, help="Which attempt, for a job that was requeued.  [default: the latest]")
@data_option
@example_option
@config_option
def explain_command(
    job: str, cluster: str | None, attempt: int | None, data: str | None, example: bool, config: Path | None
) -> None:
    """Show a job's timeline, stalls and ledger.

    Example: stallscope explain 4104 --example
    """
    with views_of(config, data, example) as views:
        meant, *others = find(views, job, cluster, attempt)
        console = terminal.console()
        console.print(explain(views, meant, console.width, others))


COMMAND = explain_command
