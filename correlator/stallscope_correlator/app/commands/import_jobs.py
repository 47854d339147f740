"""The `import-jobs` command: loads past jobs and lists of nodes from files."""

import hashlib
import io
import time
from collections.abc import Iterator
from pathlib import Path
from typing import cast, get_args

import click

from stallscope_collector.clock import DAY
from stallscope_collector.config import load, match_names
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import bars
from stallscope_correlator.common.parsing.times import Order, zone_named
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts.wording import count
from stallscope_correlator.inputs.importing import FileResult, Options, columns
from stallscope_correlator.inputs.importing.importer import Importer
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.store import imports
from stallscope_correlator.store.database import Snapshot


@click.command("import-jobs")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
@click.option("--timezone", metavar="ZONE", help="Of times that name none, such as Europe/Berlin.  [default: UTC]")
@click.option("--cluster", metavar="NAME", help="Where the jobs ran.  [default: as the file says]")
@click.option("--column", "mapping", metavar="ROLE=HEADING", multiple=True, help=f"Roles: {', '.join(columns.ROLES)}.")
@click.option("--date-order", type=click.Choice(get_args(Order), case_sensitive=False), help="For 01/02/2025.")
@config_option
def import_command(
    files: tuple[Path, ...],
    data: str | None,
    timezone: str | None,
    cluster: str | None,
    mapping: tuple[str, ...],
    date_order: Order | None,
    config: Path | None,
) -> None:
    """Load past jobs from sacct's text or JSON or from a CSV file, or a CSV list of nodes and their GPUs.

    Rows that cannot be read are listed, and the rest load. Loading a job again changes nothing.

    \b
    Example: stallscope import-jobs sacct-2025.txt --timezone Europe/Berlin --data /var/lib/stallscope
    """
    options = Options(zone_named(timezone) if timezone else None, date_order, cluster, _chosen(mapping))
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    console, bar = terminal.console(), bars()
    importer = Importer(settings.data, options, lambda message: bar.console.print(terminal.text(message)))
    outcomes = []
    try:
        for path in files:
            with bar, path.open("rb") as file:
                counted = bar.wrap_file(file, path.stat().st_size, description=terminal.text(path.name).plain)
                stream: io.BufferedReader = io.BufferedReader(cast(io.RawIOBase, counted), 2**16)
                outcomes.append(importer.load(stream, str(path), _sha256(path)))
            bar.remove_task(*bar.task_ids)
            for line in _summary(path, outcomes[-1]):
                console.print(terminal.text(line), soft_wrap=True)
    finally:
        importer.finish(int(time.time()))
    empty = [(path, each) for path, each in zip(files, outcomes, strict=True) if not (each.jobs or each.nodes)]
    if len(empty) < len(files):
        record_change(settings.data, f"imported jobs from {', '.join(map(str, files))}")
        for line in _analysed_again(settings, outcomes):
            console.print(terminal.text(line), soft_wrap=True)
    if empty:
        raise UserError("; ".join(f"nothing was loaded from {path}: {_why_empty(each)}" for path, each in empty))


def _sha256(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _why_empty(result: FileResult) -> str:
    if result.refused:
        return "every row has a fault, as listed above"
    if result.steps:
        return "every row is a job step, because its id has a dot. A spreadsheet may have saved 101 as 101.0"
    return "it lists no job and no node"


def _analysed_again(settings: CorrelatorSettings, outcomes: list[FileResult]) -> Iterator[str]:
    """History from Prometheus may have been waiting for these jobs."""
    days = [
        day for day in imports.days(Snapshot.of(settings.data)) if any(day // DAY in each.days for each in outcomes)
    ]
    if days:
        from stallscope_correlator.app.prometheus_import import analyse, summary

        with bars() as bar:
            task = bar.add_task("Analysing", total=len(days))
            analyse(settings.data, days, settings.startup_grace_s, lambda: bar.advance(task))
        yield from summary.of_analysis(Snapshot.of(settings.data), days)


def _chosen(mapping: tuple[str, ...]) -> dict[str, str]:
    pairs = [each.partition("=") for each in mapping]
    if not all(role.strip() and heading.strip() for role, _, heading in pairs):
        raise UserError("write --column as ROLE=HEADING, such as --column 'gpus=Cards held'")
    return match_names({role.strip(): heading for role, _, heading in pairs}, columns.ROLES, "--column: ", "role")


def _summary(path: Path, outcome: FileResult) -> Iterator[str]:
    loaded = f"{count(outcome.jobs, 'job')} with {outcome.gpu_seconds / 3600:,.2f} GPU-hours"
    if outcome.nodes:
        loaded = f"{count(outcome.nodes, 'node')} with {outcome.node_gpus:,g} GPUs"
    yield f"{path}: {loaded}" + (f"; {count(outcome.refused, 'row')} not loaded" if outcome.refused else "")
    for note, times in outcome.notes.items():
        line = outcome.first_lines.get(note)
        more = f" and {times - 1:,} more" if times > 1 else ""
        yield f"  {note}" + (f" ({outcome.unit} {line}{more})." if line else ".")


COMMAND = import_command
