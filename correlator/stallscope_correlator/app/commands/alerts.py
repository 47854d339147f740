"""`stallscope alerts`: sends a test alert, or backtests the settings on stored results."""

import asyncio
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import click
from rich.text import Text

from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, format_option, print_json
from stallscope_correlator.app.commands._progress import busy
from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.incidents import Notification, Owner, Severity
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts.destination import Destination
from stallscope_correlator.incidents.alerts.sample_alert import sample_alert
from stallscope_correlator.incidents.alerts.terminal import STYLES, table
from stallscope_correlator.incidents.alerts.wording import clock, count, duration, one_line
from stallscope_correlator.incidents.replay import IncidentReplay
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.store.database import Snapshot


@click.group("alerts")
def alerts_command() -> None:
    """Try out where alerts go, and what would be sent.

    \b
    Example: stallscope alerts backtest --from 30d
    """


@alerts_command.command("test", short_help="Send a test alert to each destination.")
@click.option(
    "--severity", type=click.Choice(get_args(Severity), case_sensitive=False), default="warning", show_default=True
)
@click.option(
    "--owner", type=click.Choice(get_args(Owner), case_sensitive=False), default="operations", show_default=True
)
@config_option
def test_command(severity: Severity, owner: Owner, config: Path | None) -> None:
    """Send an alert that is marked as a test to every destination that takes its severity.

    \b
    Example: stallscope alerts test --severity critical --owner storage --config stallscope.toml
    """
    settings, now = load(config, "correlator", CorrelatorSettings).alerts, time.time()
    if not (takers := [each for each in settings.destinations if severity in each.severities]):
        raise UserError(f"no destination takes a {severity} alert: configure [[correlator.alerts.destinations]]")
    failures = []
    for each in takers:
        try:
            asyncio.run(Destination(each).send([sample_alert(severity, owner, settings, int(now))], now))
            click.echo(f"{each.name}: delivered")
        except UserError as error:
            failures.append(str(error))
    if failures:
        raise UserError(f"not delivered: {'; '.join(failures)}")


@alerts_command.command("backtest", short_help="Show what would have been sent in the past.")
@click.option("--from", "since", metavar="TIME", help="UTC unless it has an offset.  [default: the start of the data]")
@click.option("--to", "until", metavar="TIME", help="[default: its end]")
@format_option
@data_option
@config_option
def backtest_command(since: str | None, until: str | None, style: str, data: str | None, config: Path | None) -> None:
    """Show what the settings in --config would have sent over stored history. It sends and stores nothing.

    \b
    Example: stallscope alerts backtest --from 30d --config stricter.toml
    """
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    snapshot = Snapshot.of(settings.data)
    if not (newest := snapshot.manifest.newest):
        raise UserError(f"{settings.data} holds no telemetry")
    first, last = _second(since, "--from"), _second(until, "--to")
    if (first or 0) >= (last := min(last or newest, newest)):
        raise UserError(f"--from must be before --to, and before the data ends at {clock(newest)}")
    history = IncidentReplay(settings.alerts)
    with busy("Backtesting"):
        history.run(snapshot, first or 0, last)
    if style == "json":
        incidents = [tracked.incident for tracked in history.last_known.values()]
        print_json({"notifications": history.notifications, "incidents": incidents})
    else:
        _show(history, f"from {clock(first) if first else 'the start of the data'} to {clock(last)}")


def _second(typed: str | None, flag: str) -> int | None:
    return int(moment(typed, datetime.now(UTC), UTC, flag).timestamp()) if typed else None


def _show(history: IncidentReplay, span: str) -> None:
    def row(sent: Notification) -> list[Text]:
        incident, time = history.last_known[sent.incident].incident, sent.start_time or 0
        lasted = duration(incident.end_time - time) if incident.end_time else "to the end"
        mark = "[SIMULATED] " if sent.cluster == SIMULATED else ""
        plain = (sent.owner, lasted, f"{incident.gpus:,}", f"{incident.jobs:,}", one_line(mark + sent.summary))
        return [Text(clock(time).removesuffix(" UTC")), Text(sent.severity, STYLES[sent.severity]), *map(Text, plain)]

    firing = [each for each in history.notifications if each.status == "firing"]
    if firing:
        names = "sent (UTC)", "severity", "to", "fired for", "GPUs", "jobs", "what"
        terminal.console().print(table(names, map(row, firing)), "")
    sent = Counter(each.severity for each in firing)
    held = sum(bool(tracked.incident.held) for tracked in history.last_known.values())
    click.echo(
        f"Would have sent {sent['critical']:,} critical, {count(sent['warning'], 'warning')} and "
        f"{count(sent['notice'], 'notice')}, and held {held:,}, {span}. Losses of telemetry are not counted."
    )


COMMAND = alerts_command
