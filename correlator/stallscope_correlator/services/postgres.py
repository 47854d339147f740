"""Serves the SQL port, if it is configured."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from stallscope_correlator.services import Correlator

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
    async with serving(correlator.settings.sql, correlator.store.snapshot, main_port) as address:
        log.info("SQL port listens on postgresql://%s", address)
        yield


SERVICE = serve_sql
