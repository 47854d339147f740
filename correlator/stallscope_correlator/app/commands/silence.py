"""`stallscope silence`: stops the alerts of a job, a part or an incident for a while."""

from pathlib import Path

import click
from rich.text import Text

from stallscope_collector.config import convert
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, format_option, print_json
from stallscope_correlator.app.commands._pages import page_context, store
from stallscope_correlator.app.commands._server import Server, server_option
from stallscope_correlator.common.records.responses import Silence
from stallscope_correlator.common.security.audit import account
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts.terminal import table
from stallscope_correlator.incidents.alerts.wording import clock, one_line
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.web import silencing
from stallscope_correlator.serving.web.silencing import SilenceRequest
from stallscope_correlator.store.database import Snapshot


@click.command("silence")
@click.option("--job", metavar="JOB", help="A job, with all its attempts.")
@click.option("--cluster", help="The job's cluster, if several have such a job.")
@click.option("--part", metavar="NAME", help="A node, a GPU's UUID or serial, a port, a switch, a mount or a feed.")
@click.option("--incident", metavar="ID", help="One incident.")
@click.option("--for", "length", metavar="LENGTH", help="Such as 90min, 2h or 3d.")
@click.option("--reason", help="Shown in the list and on the pages.")
@click.option("--cancel", is_flag=True, help="End its silence now.")
@format_option
@data_option
@server_option
@config_option
def silence_command(
    cluster: str | None,
    length: str | None,
    reason: str | None,
    cancel: bool,
    style: str,
    data: str | None,
    server: Server | None,
    config: Path | None,
    **targets: str | None,
) -> None:
    """Stop the alerts of a job, a part or an incident, also one that fires now. Then list all silences.

    \b
    Example: stallscope silence --part gpu017 --for 4h --reason 'the vendor comes at 9'
    """
    named = [{"kind": kind, "name": name} for kind, name in targets.items() if name is not None]
    if len(named) > 1 or (not named and (length or reason or cancel)):
        raise click.UsageError("name one --job, --part or --incident")
    if named and cancel == bool(length):
        raise click.UsageError("give --for or --cancel")
    given = {"cluster": cluster, "length": length, "reason": reason, "cancel": cancel}
    asked = convert(named[0] | given, SilenceRequest, "command line") if named else None
    if server:
        if asked:
            server.read("silences", Silence, post=asked)
        found = server.read("silences", list[Silence])
    else:
        with page_context(config, data) as context:
            if asked:
                store(context, silencing.records_for(context, asked, account()))
            found = responses.silences(Snapshot.of(context.settings.data), context.now)
    if style == "json":
        print_json(found)
        return
    rows = ((each.kind, each.name, clock(each.end_time or 0), each.who, each.reason or "") for each in found)
    shown = table(("kind", "name", "until", "by", "reason"), ([Text(one_line(cell)) for cell in row] for row in rows))
    terminal.console().print(shown if found else "Nothing is silenced.")


COMMAND = silence_command
