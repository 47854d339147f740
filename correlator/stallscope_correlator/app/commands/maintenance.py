"""`stallscope maintenance`: plans work during which alerts are held."""

import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace
from rich.text import Text

from stallscope_collector import hostlist
from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.common.records.incidents import PlannedWork
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts.terminal import table
from stallscope_correlator.incidents.alerts.wording import clock, one_line
from stallscope_correlator.incidents.part_names import PartNames
from stallscope_correlator.serving.reports import lengths, terminal
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.store import inbox, records
from stallscope_correlator.store.database import Snapshot

LONGEST_S = 90 * 86_400


@click.command("maintenance")
@click.option(
    "--node", metavar="HOSTLIST", multiple=True, help="Such as 'gpu[01-04]'. Each of these four may be repeated."
)
@click.option("--switch", metavar="NAME", multiple=True, help="As `stallscope topology` shows it.")
@click.option("--mount", metavar="NAME", multiple=True, help="A file system, its mount point or its server.")
@click.option("--feed", metavar="NAME", multiple=True, help="A PDU or UPS, or one of its circuits.")
@click.option("--from", "since", metavar="TIME", help="UTC unless it has an offset.  [default: now]")
@click.option("--to", "until", metavar="TIME", help="When the work ends.")
@click.option("--for", "length", metavar="LENGTH", help="Or how long it takes, such as 90min, 2h or 3d.")
@click.option("--reason", help="Shown in the list.")
@click.option("--cancel", is_flag=True, help="End all work on these parts, now and to come.")
@data_option
@config_option
def maintenance_command(
    since: str | None,
    until: str | None,
    length: str | None,
    reason: str | None,
    cancel: bool,
    data: str | None,
    config: Path | None,
    **typed: tuple[str, ...],
) -> None:
    """Plan work on some parts, during which their incidents page nobody. Then list all that is planned.

    \b
    Example: stallscope maintenance --switch leaf07 --for 2h --reason 'new firmware'
    """
    if not any(typed.values()) and (since or until or length or reason or cancel):
        raise click.UsageError("name a --node, --switch, --mount or --feed")
    if any(typed.values()) and [bool(until), bool(length), cancel].count(True) != 1:
        raise click.UsageError("give one of --to, --for and --cancel")
    folder, now = load(config, "correlator", CorrelatorSettings, data=data).data, int(time.time())
    snapshot = Snapshot.of(folder)
    if parts := _parts(snapshot, typed):
        if cancel:
            changed = _cancelled(snapshot, parts, now)
        else:
            start, end = _span(since, until, length, now)
            changed = [
                PlannedWork(kind=k, part=part, reason=reason, start_time=start, end_time=end) for k, part in parts
            ]
        with inbox.recording(folder) as put:
            put(PlannedWork, records.as_frame(PlannedWork, changed))
        span = "cancelled" if cancel else f"planned from {clock(start)} to {clock(end)}"
        record_change(
            folder, f"work on {hostlist.compress(part for _, part in parts)} {span}: {reason or 'no reason given'}"
        )
    _show(_planned(Snapshot.of(folder), now))


def _parts(snapshot: Snapshot, typed: dict[str, tuple[str, ...]]) -> set[tuple[Any, str]]:
    if not any(typed.values()):
        return set()
    names, given = PartNames(snapshot), typed | {"node": tuple(hostlist.expand(",".join(typed["node"])))}
    if not any(given.values()):
        raise UserError("--node names no node")
    return {(kind, part) for kind, some in given.items() for name in some for part in names.find(kind, name.strip())}


def _span(since: str | None, until: str | None, length: str | None, now: int) -> tuple[int, int]:
    def second(typed: str, flag: str) -> int:
        return int(moment(typed, datetime.fromtimestamp(now, UTC), UTC, flag).timestamp())

    start = second(since, "--from") if since else now
    end = start + lengths.seconds(length, "--for", now) if length else second(until or "", "--to")
    if not max(start, now) < end <= start + LONGEST_S:
        raise UserError(f"the work must end after it starts, after now, and within 90 days; not at {clock(end)}")
    return start, end


def _planned(snapshot: Snapshot, now: int) -> list[PlannedWork]:
    return [each for each in records.active(snapshot, PlannedWork, now) if each.start_time != each.end_time]


def _cancelled(snapshot: Snapshot, parts: set[tuple[Any, str]], now: int) -> list[PlannedWork]:
    if not (found := [each for each in _planned(snapshot, now) if (each.kind, each.part) in parts]):
        raise UserError("no work is planned on these parts")
    return [replace(each, end_time=max(now, each.start_time or 0)) for each in found]


def _show(planned: list[PlannedWork]) -> None:
    together: dict[tuple[str, ...], list[str]] = {}
    for each in planned:
        when = clock(each.start_time or 0), clock(each.end_time or 0)
        together.setdefault((*when, each.kind, each.reason or ""), []).append(each.part)
    rows = (
        (start, end, kind, hostlist.compress(parts) if kind == "node" else ", ".join(sorted(parts)), reason)
        for (start, end, kind, reason), parts in sorted(together.items())
    )
    shown = table(("from", "to", "kind", "parts", "reason"), ([Text(one_line(cell)) for cell in row] for row in rows))
    terminal.console().print(shown if planned else "No work is planned.")


COMMAND = maintenance_command
