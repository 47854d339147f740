"""Serves the SQL port, if it is configured."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from stallscope_correlator.bucket import bucket_at
from stallscope_correlator.bucket.fleet import Fleet
from stallscope_correlator.services import Correlator, in_background
from stallscope_correlator.store.database import Snapshot

log = logging.getLogger(__name__)


@asynccontextmanager
async def serve_sql(correlator: Correlator) -> AsyncIterator[None]:
    if correlator.settings.sql.listen is None:
        yield
        return
    from stallscope_correlator.postgres.login import Door
    from stallscope_correlator.postgres.server import serving

    guard = correlator.guard
    main_port = Door(guard.certificate, guard.users, guard.audit)
    async with _source(correlator) as snapshot, serving(correlator.settings.sql, snapshot, main_port) as address:
        log.info("SQL port listens on postgresql://%s", address)
        yield


@asynccontextmanager
async def _source(correlator: Correlator) -> AsyncIterator[Callable[[], Snapshot]]:
    settings = correlator.settings.bucket
    if settings.fleet is None:
        yield correlator.store.snapshot
        return
    fleet = Fleet(bucket_at(settings.fleet, settings), correlator.settings.data)
    async with in_background(fleet.follow()):
        yield fleet.snapshot


SERVICE = serve_sql
