"""Serves the pages and their JSON on the correlator's port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from stallscope_correlator.app.server.service import Correlator
from stallscope_correlator.serving.web.query_pool import Limits, QueryPool
from stallscope_correlator.serving.web.routes import Pages


@asynccontextmanager
async def serve_pages(correlator: Correlator) -> AsyncIterator[None]:
    with closing(QueryPool(correlator.settings.data, Limits())) as readers:
        pages = Pages(correlator.settings, correlator.store.snapshot, correlator.now, readers)
        correlator.app.add_routes(pages.routes())
        yield
