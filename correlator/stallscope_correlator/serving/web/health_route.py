"""Answers a node's health check. See "A health check for the scheduler" in docs/alerts.md."""

import asyncio
from http import HTTPStatus

from aiohttp import web

from stallscope_correlator.common.security.access import acting_user
from stallscope_correlator.incidents.health import FleetHealth
from stallscope_correlator.serving.web import replies, requests
from stallscope_correlator.serving.web.requests import RequestError
from stallscope_correlator.serving.web.routes import Pages


class HealthRoute:
    """Every node may ask at once, so the fleet is judged once for each change of the store."""

    def __init__(self, pages: Pages) -> None:
        self._pages = pages
        self._lock = asyncio.Lock()
        self._judged: tuple[int, FleetHealth] | None = None

    def add_to(self, app: web.Application) -> None:
        app.router.add_get("/v1/health/{node}", self._answer)

    async def _answer(self, request: web.Request) -> web.Response:
        requests.check_host(request, self._pages.settings)
        node, user = request.match_info["node"], acting_user(request)
        if user and user.role == "writer" and node not in user.allowed_nodes:
            raise RequestError(HTTPStatus.FORBIDDEN, f"{user.name} may ask only about its own node")
        snapshot = self._pages.snapshot()
        async with self._lock:
            if not self._judged or self._judged[0] < snapshot.manifest.changes:
                fleet = await asyncio.to_thread(FleetHealth, snapshot, self._pages.settings.alerts)
                self._judged = snapshot.manifest.changes, fleet
        if health := self._judged[1].of(node):
            return replies.json(health)
        raise RequestError(HTTPStatus.NOT_FOUND, f"No node {node!r} is known.")
