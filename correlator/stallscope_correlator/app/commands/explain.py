"""`stallscope explain`: shows why one job was slow."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from rich.text import Text

from stallscope_collector.config import load
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, example_option, replayed
from stallscope_correlator.app.commands._pages import page_context
from stallscope_correlator.app.commands._server import Server, server_option
from stallscope_correlator.app.replay import EXAMPLE
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports import freshness, terminal
from stallscope_correlator.serving.reports.attempts import find
from stallscope_correlator.serving.reports.explain import explain
from stallscope_correlator.serving.web import html, incident, job, paths
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.search import INCIDENT_ID
from stallscope_correlator.serving.web.time_axis import TimeSpan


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
@server_option
@example_option
@config_option
def explain_command(
    name: str,
    cluster: str | None,
    attempt: int | None,
    path: Path | None,
    data: str | None,
    server: Server | None,
    example: bool,
    config: Path | None,
) -> None:
    """Show a job's verdict, timeline, stalls and ledger. Times are UTC.

    \b
    Examples:
      stallscope explain 4104 --example
      stallscope explain 1030 --server https://head01:9750 --token-file token
    """
    if not name.strip():
        raise click.UsageError("JOB is empty")
    if example and data:
        raise click.UsageError("give --example or --data, not both")
    if server:
        _ask(server, name, cluster, attempt, path)
        return
    with ExitStack() as stack:
        if example:
            data = stack.enter_context(TemporaryDirectory(prefix="stallscope-"))
            stack.enter_context(replayed([EXAMPLE], Path(data), load(config, "correlator", CorrelatorSettings)))
        _show(stack.enter_context(page_context(config, data)), name, cluster, attempt, path)


def _show(context: PageContext, name: str, cluster: str | None, attempt: int | None, path: Path | None) -> None:
    frame = html.PageFrame(stale=freshness.warning(context.snapshot.manifest, context.now), now=context.now)
    if path and (page := incident.load(context, name, TimeSpan())):
        path.write_bytes(html.render("incident", frame, page=page).encode())
        return
    meant, *others = find(context.views, name, cluster, attempt)
    if path:
        path.write_bytes(html.render("job", frame, page=job.load(context, meant, others, TimeSpan())).encode())
        return
    console = terminal.console()
    if frame.stale:
        console.print(frame.stale, style="yellow")
    console.print(explain(context.views, meant, console.width, others))


def _ask(server: Server, name: str, cluster: str | None, attempt: int | None, path: Path | None) -> None:
    asked = {"job": name, "cluster": cluster, "attempt": attempt}
    if path:
        is_incident = INCIDENT_ID.fullmatch(name.strip())
        page = paths.incident(name.strip()) if is_incident else "jobs"
        path.write_bytes(server.get(paths.with_query(page, format="html", **{} if is_incident else asked)))
        return
    console = terminal.console()
    said = server.get(paths.with_query("jobs", format="colour", width=min(max(console.width, 20), 1000), **asked))
    console.print(Text.from_ansi(said.decode(errors="replace").rstrip("\n")), soft_wrap=True)


COMMAND = explain_command
