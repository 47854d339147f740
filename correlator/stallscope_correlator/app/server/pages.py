"""Serves the pages, their JSON and the health check on the correlator's port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from stallscope_correlator.app.server.service import Correlator
from stallscope_correlator.serving.web.health_route import HealthRoute
from stallscope_correlator.serving.web.query_pool import Limits, QueryPool
from stallscope_correlator.serving.web.response_routes import ResponseRoutes
from stallscope_correlator.serving.web.routes import Pages


@asynccontextmanager
async def serve_pages(correlator: Correlator) -> AsyncIterator[None]:
    with closing(QueryPool(correlator.settings.data, Limits())) as pool:
        pages = Pages(correlator.settings, correlator.store.snapshot, correlator.now, pool)
        pages.add_to(correlator.app)
        ResponseRoutes(pages, correlator.store.change, correlator.guard.audit).add_to(correlator.app)
        HealthRoute(pages).add_to(correlator.app)
        yield
