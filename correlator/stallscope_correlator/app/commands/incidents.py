"""`stallscope incidents`: lists incidents, or shows one."""

import time
from datetime import UTC, datetime
from pathlib import Path

import click
import msgspec

from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, format_option, print_json
from stallscope_correlator.common.records.incidents import Incident
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.incidents.alerts.terminal import full_message, incident_table
from stallscope_correlator.incidents.alerts.wording import clock
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.store import inbox, manifest, records
from stallscope_correlator.store.database import Snapshot


@click.command("incidents")
@click.argument("incident", metavar="[ID]", required=False)
@click.option("--from", "since", metavar="TIME", help="Also list those that ended after this time, such as 7d.")
@click.option("--close", is_flag=True, help="End one whose recovery will never be seen, as on a node that is retired.")
@format_option
@data_option
@config_option
def incidents_command(
    incident: str | None, since: str | None, close: bool, style: str, data: str | None, config: Path | None
) -> None:
    """List the open incidents, the largest first, or show all that is known of one.

    \b
    Example: stallscope incidents --from 7d
    """
    if (close and not incident) or (since and incident):
        raise click.UsageError("--close needs an ID" if not incident else "give an ID or --from, not both")
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    if incident is None:
        _list(settings, since, style)
        return
    if close:
        _close(_one(settings, incident).incident, settings.data)
    found = _one(settings, incident)
    if style == "json":
        print_json(found)
    else:
        terminal.console().print(full_message(found), soft_wrap=True)


def _list(settings: CorrelatorSettings, since: str | None, style: str) -> None:
    snapshot = Snapshot.of(settings.data)
    past = int(moment(since, datetime.now(UTC), UTC, "--from").timestamp()) if since else manifest.FOREVER - 1
    found = records.lasting(snapshot, Incident, past)
    found.sort(key=lambda each: (1, -(each.start_time or 0)) if each.end_time else (0, -each.gpus))
    if style == "json":
        print_json(found)
    elif found:
        terminal.console().print(incident_table(found))
    else:
        newest = snapshot.manifest.newest
        reach = f"The newest telemetry is from {clock(newest)}." if newest else "There is no telemetry yet."
        click.echo(f"No incident is open{f', or has been since {clock(past)}' if since else ''}. {reach}")


def _one(settings: CorrelatorSettings, name: str) -> details.IncidentDetails:
    found = details.load(Snapshot.of(settings.data), name.strip().lower(), settings)
    if found is None:
        raise UserError(
            f"there is no incident {name!r} in {settings.data}. `stallscope incidents --from 30d` lists them"
        )
    return found


def _close(incident: Incident, folder: Path) -> None:
    if incident.end_time is not None:
        raise UserError(f"incident {incident.id} ended at {clock(incident.end_time)}")
    closed = msgspec.structs.replace(incident, phase="closed", end_time=max(int(time.time()), incident.seen_time))
    with inbox.recording(folder) as put:
        put(Incident, records.as_frame(Incident, [closed]))
    record_change(folder, f"closed incident {incident.id}")


COMMAND = incidents_command
