"""Serves the pages and their JSON on the correlator's port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from stallscope_correlator.services import Correlator
from stallscope_correlator.web.readers import Limits, Readers
from stallscope_correlator.web.routes import Pages


@asynccontextmanager
async def serve_pages(correlator: Correlator) -> AsyncIterator[None]:
    with closing(Readers(correlator.settings.data, Limits())) as readers:
        pages = Pages(correlator.settings, correlator.store.snapshot, correlator.now, readers)
        correlator.app.add_routes(pages.routes())
        yield


SERVICE = serve_pages
