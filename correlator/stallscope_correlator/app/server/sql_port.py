"""Serves the SQL port, if it is configured."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import msgspec

from stallscope_correlator.app.server.service import Correlator, in_background
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store.bucket import bucket_at
from stallscope_correlator.store.bucket.fleet import FleetReader
from stallscope_correlator.store.database import Snapshot

log = logging.getLogger(__name__)


@asynccontextmanager
async def serve_sql(correlator: Correlator) -> AsyncIterator[None]:
    if correlator.settings.sql.listen is None:
        yield
        return
    from stallscope_correlator.serving.sql_port.login import LoginPolicy
    from stallscope_correlator.serving.sql_port.server import serving

    guard = correlator.guard
    main_port = LoginPolicy(guard.certificate, guard.users, guard.audit, local_accounts=guard.local_accounts)
    settings, shown = correlator.settings.sql, shown_settings(correlator.settings)
    async with _source(correlator) as snapshot, serving(settings, snapshot, main_port, shown) as address:
        log.info("SQL port listens on postgresql://%s", address)
        yield


def shown_settings(settings: CorrelatorSettings) -> str:
    """What the dashboards need, as JSON: the reports' prices and ratings, and the address of the pages."""
    pages = settings.alerts.public_url.rstrip("/") or None
    return msgspec.json.encode(msgspec.structs.asdict(settings.reports) | {"public_url": pages}).decode()


@asynccontextmanager
async def _source(correlator: Correlator) -> AsyncIterator[Callable[[], Snapshot]]:
    settings = correlator.settings.bucket
    if settings.fleet is None:
        yield correlator.store.snapshot
        return
    fleet = FleetReader(bucket_at(settings.fleet, settings), correlator.settings.data)
    async with in_background(fleet.follow()):
        yield fleet.snapshot
