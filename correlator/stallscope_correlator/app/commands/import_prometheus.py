import re
import ssl
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from stallscope_collector import disk
from stallscope_collector.clock import MINUTE
from stallscope_collector.config import load
from stallscope_collector.errors import UserError
from stallscope_collector.service import config_option
from stallscope_correlator.app.commands._options import data_option
from stallscope_correlator.app.commands._progress import bars
from stallscope_correlator.common.parsing.times import zone_named
from stallscope_correlator.common.security.audit import record_change
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.inputs.importing.prometheus import client, ledger, summary
from stallscope_correlator.inputs.importing.prometheus.fetcher import Fetcher
from stallscope_correlator.serving.reports import terminal
from stallscope_correlator.serving.reports.time_arguments import moment
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import open_store

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SETTLING_S = 5 * MINUTE
"""A server may still be waiting for the samples of its newest minutes."""
_PLAIN_URL = re.compile(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/[\w./~%-]*)?", re.ASCII)


@click.command("import-prometheus")
@click.argument("url", required=False)
@data_option
@click.option("--from", "since", default="30d", show_default=True, metavar="TIME", help="Such as 2026-03-01.")
@click.option("--to", "until", default="now", show_default=True, metavar="TIME", help="Not included.")
@click.option("--timezone", default="UTC", show_default=True, metavar="ZONE", help="For times typed.")
@click.option("--selector", default="", metavar="MATCHERS", help='For every series, such as cluster="east".')
@click.option("--node-label", metavar="LABEL", help="The label that names nodes as the scheduler does.")
@click.option("--scrape-interval", type=click.IntRange(1, 300), default=MINUTE, metavar="SECONDS", help="If over 60.")
@click.option("--token-file", type=FILE, help="Holds a bearer token.")
@click.option("--user", metavar="NAME", help="For basic authentication.")
@click.option("--password-file", type=FILE, help="Holds that user's password.")
@click.option("--tenant", metavar="ID", help="For Mimir.")
@click.option("--ca-file", type=FILE, help="The authority that signed the server's certificate.")
@config_option
def import_prometheus_command(
    url: str | None,
    data: str | None,
    since: str,
    until: str,
    timezone: str,
    selector: str,
    node_label: str | None,
    scrape_interval: int,
    config: Path | None,
    **access: Any,
) -> None:
    """Load dcgm-exporter's and node_exporter's history from Prometheus, VictoriaMetrics, Thanos or Mimir.

    It carries on where it was stopped, and doing it again changes nothing. Without a URL, all that was imported is
    only judged again.

    \b
    Example: stallscope import-prometheus http://prometheus:9090 --from "last month" --data /var/lib/stallscope
    """
    settings, source = load(config, "correlator", CorrelatorSettings, data=data), url and _server(url, **access)
    first, last = _span(since, until, timezone)
    if not source and not ledger.days(Snapshot.of(settings.data)):
        raise UserError(f"nothing has been imported into {settings.data}: give the server's URL")
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(settings.data))
        except disk.InUseError as error:
            raise UserError(f"{error}. Stop the correlator for the import: agents keep their rows meanwhile") from None
        bar = stack.enter_context(bars())
        lines: list[str] = []
        if source:
            fetcher = Fetcher(store, source, _matchers(selector), node_label, max(scrape_interval, MINUTE))
            task = bar.add_task("Reading", total=last - first)
            for reached in fetcher.fetch(first, last):
                bar.update(task, completed=reached - first)
            lines += summary.of_fetching(fetcher, first, last)
        days = ledger.days(store.snapshot(), *((first, last) if source else ()))
        list(bar.track(ledger.judge(store, days, settings.startup_grace_s), len(days), description="Judging"))
        lines += summary.of_judging(store.snapshot(), days)
    record_change(settings.data, f"imported history from {source.url}" if source else "judged imported history again")
    for line in lines:
        terminal.console().print(terminal.text(line), soft_wrap=True)


def _span(since: str, until: str, timezone: str) -> tuple[int, int]:
    now, zone = datetime.now(UTC), zone_named(timezone)
    first, last = (moment(typed, now, zone, flag).timestamp() for typed, flag in ((since, "--from"), (until, "--to")))
    first, last = (int(each) // MINUTE * MINUTE for each in (max(first, 0), min(last, now.timestamp() - SETTLING_S)))
    if first >= last:
        raise UserError("--from must come before --to, and more than five minutes ago")
    return first, last


def _matchers(selector: str) -> str:
    return selector.strip().removeprefix("{").removesuffix("}")


def _server(url: str, ca_file: Path | None, tenant: str | None, **credentials: Any) -> client.PrometheusClient:
    if not _PLAIN_URL.fullmatch(url):
        raise UserError("the URL must be like http://HOST:PORT/PATH, with no user name, password or query")
    if tenant and not (tenant.isascii() and tenant.isprintable()):
        raise UserError("--tenant holds characters that no tenant has")
    try:
        tls = ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise UserError(f"{ca_file} holds no certificate in PEM format") from None
    headers = dict(_authorization(**credentials)) | ({client.TENANT: tenant} if tenant else {})
    return client.PrometheusClient(re.sub(r"(/api/v1(/query(_range)?)?|/graph)?/*$", "", url), headers, tls)


def _authorization(token_file: Path | None, user: str | None, password_file: Path | None) -> Iterator[tuple[str, str]]:
    if bool(user) != bool(password_file) or (user and token_file):
        raise click.UsageError("give --token-file, or --user with --password-file")
    if token_file:
        yield "Authorization", client.bearer(token_file)
    if user and password_file:
        yield "Authorization", client.basic(user, password_file)


COMMAND = import_prometheus_command
