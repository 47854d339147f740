"""`stallscope explain`: shows why one job was slow."""

from pathlib import Path

import click

from stallscope_collector.config import load
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, example_option, views_of
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.attempts import find
from stallscope_correlator.serving.reports.explain import explain
from stallscope_correlator.serving.web import html, incident, job
from stallscope_correlator.serving.web.time_axis import TimeSpan
from stallscope_correlator.store.database import Connection, Snapshot


@click.command("explain")
@click.argument("name", metavar="JOB")
@click.option("--cluster", help="Its cluster, if several have such a job.")
@click.option("--attempt", type=int, help="Which attempt, for a job that was requeued.  [default: the latest]")
@click.option(
    "--html",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save its page as one file instead. JOB may then be an incident's id.",
)
@data_option
@example_option
@config_option
def explain_command(
    name: str,
    cluster: str | None,
    attempt: int | None,
    path: Path | None,
    data: str | None,
    example: bool,
    config: Path | None,
) -> None:
    """Show a job's verdict, timeline, stalls and ledger. Times are UTC.

    \b
    Example: stallscope explain 4104 --example
    """
    if not name.strip():
        raise click.UsageError("JOB is empty")
    with views_of(config, data, example) as views:
        if path and not example and (page := _incident_page(views, name, config, data)):
            path.write_bytes(page.encode())
            return
        meant, *others = find(views, name, cluster, attempt)
        if path:
            path.write_bytes(html.job(job.load(views, meant, others, TimeSpan()), root=None).encode())
        else:
            console = terminal.console()
            console.print(explain(views, meant, console.width, others))


def _incident_page(views: Connection, name: str, config: Path | None, data: str | None) -> str | None:
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    page = incident.load(views, Snapshot.of(settings.data), settings, name, TimeSpan())
    return html.incident(page, root=None) if page else None


COMMAND = explain_command
