"""The `topology` command: loads topology files, and shows the stored topology."""

import time
from datetime import UTC, datetime
from pathlib import Path

import click

from stallscope_collector import hostlist
from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option, print_json
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.inputs.topology import files, history
from stallscope_correlator.inputs.topology.snapshot import topology_at
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.serving.reports.topology import sections
from stallscope_correlator.store import inbox
from stallscope_correlator.store.database import Snapshot


def _time(_context: click.Context, option: click.Parameter, given: str | None) -> int | None:
    return None if given is None else int(moment(given, datetime.now(UTC), UTC, option.opts[0]).timestamp())


@click.command("topology")
@click.argument("paths", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
@click.option("--at", metavar="TIME", callback=_time, help="Show the wiring of this time. UTC unless it has an offset.")
@click.option("--from", "since", metavar="TIME", callback=_time, help="Since when the files hold.  [default: now]")
@click.option("--replace", is_flag=True, help="End what all other files that this command loaded have said.")
@click.option("--format", "style", type=click.Choice(["tree", "json"], case_sensitive=False), default="tree")
@config_option
def topology_command(
    paths: tuple[Path, ...],
    data: str | None,
    at: int | None,
    since: int | None,
    replace: bool,
    style: str,
    config: Path | None,
) -> None:
    """Show the switches, racks and feeds that nodes depend on, after loading any files.

    A file is Slurm's topology.conf or topology.yaml, the output of ibnetdiscover or `lldpctl -f keyvalue`, or an
    inventory in CSV or TOML. It takes over from the last one of the same name.

    \b
    Example: stallscope topology /etc/slurm/topology.conf racks.csv --data /var/lib/stallscope
    """
    if not paths and (replace or since is not None):
        raise click.UsageError("--from and --replace need a FILE")
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    now = int(time.time())
    changed = _load(paths, settings.data, now, since, replace) if paths else now
    snapshot = Snapshot.of(settings.data)
    found = topology_at(snapshot, max(now, changed) if at is None else at, hostlist.expand(settings.hosts))
    if style == "json":
        print_json(found)
    else:
        console = terminal.console()
        console.width = console.width if console.is_terminal else 1000
        for index, section in enumerate(sections(found)):
            console.line(1 if index else 0)
            console.print(section)


def _load(paths: tuple[Path, ...], folder: Path, now: int, since: int | None, replace: bool) -> int:
    """Returns when the last change takes effect."""
    named = {history.loaded_source(path): path for path in paths}
    if len(named) < len(set(paths)):
        raise UserError("two files have the same name, and a file is known by its name: rename one")
    layouts = files.with_rack_feeds({source: files.read(path) for source, path in named.items()})
    for source, layout in layouts.items():
        if not layout.wiring:
            raise UserError(f"{named[source]}: {'; '.join(layout.notes)}. Nothing was changed")
        for note in layout.notes:
            click.echo(terminal.text(f"{named[source]}: {note}").plain, err=True)

    def retired(source: str) -> bool:
        return replace and source.startswith(history.LOADED)

    latest = now
    with inbox.recording(folder) as put:
        for kind, rows in history.changes(Snapshot.of(folder), layouts, retired, now, since):
            put(kind, rows)
            latest = max([latest, *rows["start_time"], *rows["end_time"].drop_nulls()])
    record_change(folder, f"loaded the topology in {', '.join(map(str, paths))}")
    return latest


COMMAND = topology_command
