"""`stallscope incidents`: lists incidents, shows one, or records a response to one."""

import time
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import click
import msgspec

from stallscope_collector.config import convert
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, format_option, print_json
from stallscope_correlator.app.commands._pages import page_context, store
from stallscope_correlator.app.commands._server import Server, server_option
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.records.responses import IncidentNote
from stallscope_correlator.common.security.audit import account, record_change
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.incidents.alerts.facts import IncidentDetails
from stallscope_correlator.incidents.alerts.terminal import full_message, incident_table
from stallscope_correlator.incidents.alerts.wording import clock
from stallscope_correlator.incidents.responses import TRUE_CAUSES, NoteRequest
from stallscope_correlator.incidents.severity import cost_order
from stallscope_correlator.serving.reports import freshness, terminal
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.serving.web import paths
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.incident_list import IncidentList
from stallscope_correlator.store import inbox, manifest, records
from stallscope_correlator.store.database import Snapshot


@click.command("incidents")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--from", "since", metavar="TIME", help="Also list those that ended after this time, such as 7d.")
@click.option("--ack", is_flag=True, help="Acknowledge it, so that others see that you have it.")
@click.option("--note", metavar="TEXT", help="Add a note.")
@click.option("--link", metavar="URL", help="Add a link, as to a ticket.")
@click.option("--right", is_flag=True, help="Mark its verdict right.")
@click.option(
    "--wrong",
    metavar="CAUSE",
    type=click.Choice(TRUE_CAUSES, case_sensitive=False),
    help="Mark it wrong, with the true cause, `other`, or `none` for no fault.",
)
@click.option("--close", is_flag=True, help="End one whose recovery will never be seen, as on a node that is retired.")
@format_option
@data_option
@server_option
@config_option
def incidents_command(
    name: str | None,
    since: str | None,
    close: bool,
    style: str,
    data: str | None,
    server: Server | None,
    config: Path | None,
    **response: Any,
) -> None:
    """List the open incidents, the costliest first. Or show one, and record what you did about it.

    \b
    Example: stallscope incidents --from 7d
    """
    notes = _notes(**response)
    if ((close or notes) and not name) or (since and name):
        raise click.UsageError("this needs the ID of an incident" if not name else "give an ID or --from, not both")
    if close and server:
        raise click.UsageError("--close needs the data directory, not --server")
    past = int(moment(since, datetime.now(UTC), UTC, "--from").timestamp()) if since else None
    if server and name:
        for each in notes:
            server.read(f"{paths.incident(name.strip())}/notes", IncidentNote, post=each)
        asked = server.read(paths.incident(name.strip()), _WithAge)
        _print_one(asked.details, asked.stale, style)
    elif server:
        _print_list(*_ask_list(server, past), past, style)
    else:
        with page_context(config, data) as context:
            stale = freshness.warning(context.snapshot.manifest, context.now)
            if name:
                _print_one(_respond(context, name, notes, close), stale, style)
            else:
                found = records.active(context.snapshot, Incident, manifest.FOREVER - 1 if past is None else past)
                _print_list(found, context.snapshot.manifest.newest, stale, past, style)


class _WithAge(IncidentDetails, frozen=True, kw_only=True):
    stale: str | None = None

    @property
    def details(self) -> IncidentDetails:
        return IncidentDetails(**{name: getattr(self, name) for name in IncidentDetails.__struct_fields__})


def _notes(ack: bool, note: str | None, link: str | None, right: bool, wrong: str | None) -> list[NoteRequest]:
    """The text and the link go with the last of the other actions."""
    if right and wrong:
        raise click.UsageError("give --right or --wrong, not both")
    kinds = [kind for kind, given in (("acknowledged", ack), ("right", right), ("wrong", wrong)) if given]
    if not kinds and (note is not None or link is not None):
        kinds = ["note"]
    last = {"text": note, "link": link, "true_cause": wrong}
    return [
        convert({"kind": kind} | (last if kind == kinds[-1] else {}), NoteRequest, "command line") for kind in kinds
    ]


def _respond(context: PageContext, name: str, notes: list[NoteRequest], close: bool) -> IncidentDetails:
    folder = context.settings.data
    if not (stored := details.stored(context.snapshot, [name.strip().lower()])):
        raise UserError(f"there is no incident {name!r} in {folder}. `stallscope incidents --from 30d` lists them")
    made = [responses.note(stored[0].id, each, account(), context.now) for each in notes]
    if close:
        _close(stored[0], folder)
    if made:
        store(context, made)
    return details.load_all(Snapshot.of(folder), [stored[0].id], context.settings)[stored[0].id]


def _ask_list(server: Server, past: int | None) -> tuple[list[Incident], int | None, str | None]:
    found: dict[str, Incident] = {}
    wanted = {"state": "open"} if past is None else {"since": max(0, past)}
    for page in count(1):
        listed = server.read(paths.with_query("incidents", sort="start", limit=1000, page=page, **wanted), IncidentList)
        found |= {each.id: each for each in listed.incidents}
        if page >= listed.pages:
            break
    return list(found.values()), listed.newest_time, listed.stale


def _print_one(found: IncidentDetails, stale: str | None, style: str) -> None:
    _warn(stale)
    if style == "json":
        print_json(found)
    else:
        terminal.console().print(full_message(found), soft_wrap=True)


def _print_list(found: list[Incident], newest: int | None, stale: str | None, past: int | None, style: str) -> None:
    _warn(stale)
    found.sort(key=lambda each: (1, -(each.start_time or 0)) if each.end_time else (0, *cost_order(each)))
    if style == "json":
        print_json(found)
    elif found:
        terminal.console().print(incident_table(found))
    else:
        reach = f"The newest telemetry is from {clock(newest)}." if newest else "There is no telemetry yet."
        click.echo(f"No incident is open{'' if past is None else f', or has been since {clock(past)}'}. {reach}")


def _warn(stale: str | None) -> None:
    if stale:
        click.secho(stale, fg="yellow", err=True)


def _close(incident: Incident, folder: Path) -> None:
    if incident.end_time is not None:
        raise UserError(f"incident {incident.id} ended at {clock(incident.end_time)}")
    closed = msgspec.structs.replace(incident, phase="closed", end_time=max(int(time.time()), incident.seen_time))
    with inbox.recording(folder) as put:
        put(Incident, records.as_frame(Incident, [closed]))
    record_change(folder, f"closed incident {incident.id}")


COMMAND = incidents_command
