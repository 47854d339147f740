"""`stallscope reanalyse`: works out past results again from raw rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import click

from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.analysis.driver.requests import Watcher, reanalyse, shown
from stallscope_correlator.analysis.driver.shards import Shards
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import bars
from stallscope_correlator.common.parsing.times import zone_named
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.dask import DaskSettings
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.store.housekeeping.workers import open_workers


@click.command("reanalyse")
@data_option
@click.option("--from", "since", metavar="TIME", required=True, help="Such as 2026-03-01, yesterday or 7d.")
@click.option("--to", "until", metavar="TIME", default="now", show_default=True, help="A date means its start.")
@click.option("--timezone", default="UTC", show_default=True, metavar="ZONE", help="For times typed.")
@click.option("--local", is_flag=True, help="Work in this process, even if a Dask scheduler is configured.")
@config_option
def reanalyse_command(
    data: str | None, since: str, until: str, timezone: str, local: bool, config: Path | None
) -> None:
    """Work out stalls and the ledger again from raw rows.

    Use it after correcting the topology or changing `startup_grace_s`, or after an upgrade with new rules. Results
    are replaced from the oldest on, and incidents stay as they are. After a stop, a running correlator carries on with
    it, and so does the same command.

    \b
    Example: stallscope reanalyse --from 7d
    """
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    now, zone = datetime.now(UTC), zone_named(timezone)
    first, last = (
        int(moment(*each).timestamp()) for each in ((since, now, zone, "--from"), (until, now, zone, "--to"))
    )
    if first >= last:
        raise UserError("--to must come after --from, and a date means its start")
    dask = DaskSettings() if local else settings.dask
    with open_workers(dask) as workers, _progress() as watch:
        shards = Shards(lambda: workers) if dask.scheduler else None
        began, ended = reanalyse(settings.data, first, last, settings.startup_grace_s, shards, watch)
    reach = f"from {shown(began)} {f'to {shown(ended)}' if ended else 'onwards'}"
    record_change(settings.data, f"reanalysed {reach}")
    click.echo(f"Replaced the results {reach}.")


@contextmanager
def _progress() -> Iterator[Watcher]:
    """A bar in a terminal, and elsewhere a line for each step forward."""
    said = set[int]()
    with bars() as bar:
        task = bar.add_task("")

        def watch(reached: int, seconds: range) -> None:
            words, total = f"done until {shown(reached)}", max(len(seconds), 1)
            bar.update(task, description=words, completed=total - max(seconds.stop - reached, 0), total=total)
            if bar.disable and reached not in said:
                said.add(reached)
                click.echo(f"{bar.tasks[0].percentage:3.0f}% {words}", err=True)

        yield watch


COMMAND = reanalyse_command
