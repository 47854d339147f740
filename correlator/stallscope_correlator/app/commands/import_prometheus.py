"""`stallscope import-prometheus`: loads the history of a site's exporters, and books it to jobs."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import msgspec

from stallscope_collector.clock import MINUTE
from stallscope_collector.config import convert, load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import bars
from stallscope_correlator.app.prometheus_import import analyse, summary
from stallscope_correlator.common.parsing.times import zone_named
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.prometheus import PrometheusSettings
from stallscope_correlator.inputs.prometheus.history import HistoryFetcher
from stallscope_correlator.inputs.prometheus.reader import reader_for
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.store import imports, inbox
from stallscope_correlator.store.database import Snapshot

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SETTLING_S = 5 * MINUTE
"""A server may still be waiting for the samples of its newest minutes."""


@click.command("import-prometheus")
@click.argument("url", required=False)
@data_option
@click.option("--from", "since", default="30d", show_default=True, metavar="TIME", help="Such as 2026-03-01.")
@click.option("--to", "until", default="now", show_default=True, metavar="TIME", help="Not included.")
@click.option("--timezone", default="UTC", show_default=True, metavar="ZONE", help="For times typed.")
@click.option("--selector", metavar="MATCHERS", help='For every series, such as cluster="east".')
@click.option("--node-label", metavar="LABEL", help="The label that names nodes as the scheduler does.")
@click.option(
    "--scrape-interval", "scrape_interval_s", type=click.IntRange(1, 300), metavar="SECONDS", help="If over 60."
)
@click.option("--token-file", type=FILE, help="Holds a bearer token.")
@click.option("--user", metavar="NAME", help="For basic authentication.")
@click.option("--password-file", type=FILE, help="Holds that user's password.")
@click.option("--tenant", metavar="ID", help="For Mimir.")
@click.option("--ca-file", type=FILE, help="The authority that signed the server's certificate.")
@config_option
def import_prometheus_command(
    url: str | None, data: str | None, since: str, until: str, timezone: str, config: Path | None, **flags: Any
) -> None:
    """Load the exporters' history from Prometheus, VictoriaMetrics, Thanos or Mimir.

    It works beside a running correlator, carries on where it was stopped, and doing it again changes nothing. Without
    a URL, all that was imported is only analysed again.

    \b
    Example: stallscope import-prometheus http://prometheus:9090 --from "last month" --data /var/lib/stallscope
    """
    settings = load(config, "correlator", CorrelatorSettings, data=data)
    first, last = _span(since, until, timezone)
    reader = reader_for(_server(url, flags, settings.prometheus)) if url else None
    if reader:
        inbox.prepare(settings.data)
    elif not imports.days(Snapshot.of(settings.data)):
        raise UserError(f"nothing has been imported into {settings.data}: give the server's URL")
    lines: list[str] = []
    with bars() as bar:
        if reader:
            fetcher, task = HistoryFetcher(settings.data, reader), bar.add_task("Reading", total=last - first)
            for reached in fetcher.fetch(first, last):
                bar.update(task, completed=reached - first)
            lines += summary.of_fetching(fetcher, first, last)
        days = imports.days(Snapshot.of(settings.data), *((first, last) if reader else ()))
        task = bar.add_task("Analysing", total=len(days))
        analyse(settings.data, days, settings.startup_grace_s, lambda: bar.advance(task))
    lines += summary.of_analysis(Snapshot.of(settings.data), days)
    done = f"imported history from {reader.queries.server.url}" if reader else "analysed imported history again"
    record_change(settings.data, done)
    for line in lines:
        terminal.console().print(terminal.text(line), soft_wrap=True)


def _span(since: str, until: str, timezone: str) -> tuple[int, int]:
    now, zone = datetime.now(UTC), zone_named(timezone)
    first, last = (moment(typed, now, zone, flag).timestamp() for typed, flag in ((since, "--from"), (until, "--to")))
    first, last = (int(each) // MINUTE * MINUTE for each in (max(first, 0), min(last, now.timestamp() - SETTLING_S)))
    if first >= last:
        raise UserError("--from must come before --to, and more than five minutes ago")
    return first, last


def _server(url: str, flags: dict[str, Any], followed: PrometheusSettings) -> PrometheusSettings:
    """The followed server's settings hold for that server alone, so that its credentials go to no other."""
    is_followed = convert({"url": url}, PrometheusSettings, "command line").base_url == followed.base_url
    known = {key: value for key, value in msgspec.structs.asdict(followed).items() if is_followed}
    given = {key: value for key, value in flags.items() if value is not None}
    return convert(known | given | {"url": url}, PrometheusSettings, "command line")


COMMAND = import_prometheus_command
