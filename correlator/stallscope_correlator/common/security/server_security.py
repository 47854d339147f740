"""Sets up TLS, logins, connection limits and the audit log of a running correlator from its settings."""

import asyncio
import logging
import resource
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallscope_collector import wire
from stallscope_collector.address import listening_address
from stallscope_collector.connections import Connections
from stallscope_collector.service import HEALTH_PATH, METRICS, every
from stallscope_collector.tls import Certificate
from stallscope_correlator.common.security import audit
from stallscope_correlator.common.security.access import AccessControl
from stallscope_correlator.common.security.local_accounts import LocalAccounts
from stallscope_correlator.common.security.permissions import AUDIT_PATH
from stallscope_correlator.common.security.refused_nodes import RefusedNodes
from stallscope_correlator.common.security.users import Users
from stallscope_correlator.common.settings import CorrelatorSettings

FOLLOW_S = 5
MOST_SHOWN = 1000
OPEN_TO_ALL_ACCOUNTS = HEALTH_PATH, "/metrics"
"""Neither names a job or a user."""
ADVICE = "Make both with `stallscope credentials add NODES --server NAME`, and give their folder as --credentials. "

log = logging.getLogger(__name__)


class ServerSecurity(Collector):
    def __init__(self, settings: CorrelatorSettings, now: Callable[[], float]) -> None:
        self._settings = security = settings.security
        self._folder = settings.data / audit.FOLDER
        self.audit = audit.AuditLog(self._folder, now)
        self.users = Users(security.users, self.audit.action) if security.users else None
        self.certificate = Certificate(*files) if (files := security.tls_files) else None
        self.local_accounts = LocalAccounts(security.local_accounts)
        self.refused_nodes = RefusedNodes()
        may_be_open = settings.insecure or bool(self.users and self.certificate)
        self.address = listening_address(settings.listen, insecure=may_be_open, advice=ADVICE)
        self.connections = Connections(_room_for(security.max_connections), self.audit.refusal)
        self._context: ssl.SSLContext | None = None
        self._expiry: datetime | None = None

    @asynccontextmanager
    async def protecting(self, app: web.Application) -> AsyncIterator[None]:
        app[METRICS].register(self)
        if self.users:
            app.middlewares.append(AccessControl(self.users, self.audit, self._settings).check)
            app.router.add_get(AUDIT_PATH, self._show_audit)
        elif self.address.is_loopback:
            app.middlewares.append(self._check_account)
        self._follow()
        background = asyncio.gather(every(FOLLOW_S, self._follow), every(audit.WINDOW_S, self.audit.end_window))
        try:
            yield
        finally:
            background.cancel()
            with suppress(asyncio.CancelledError):
                await background
            self.audit.end_window()

    def collect(self) -> Iterator[Metric]:
        name = "stallscope_correlator"
        yield CounterMetricFamily(f"{name}_refusals", "Logins, requests and connections refused.", self.audit.refusals)
        yield GaugeMetricFamily(f"{name}_connections", "Open HTTP connections.", len(self.connections))
        if self._expiry:
            ends = self._expiry.timestamp()
            yield GaugeMetricFamily(f"{name}_certificate_expiry_timestamp_seconds", "When the certificate ends.", ends)

    @web.middleware
    async def _check_account(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        resource = request.match_info.route.resource
        is_open = resource is not None and resource.canonical in OPEN_TO_ALL_ACCOUNTS
        if is_open or not (reason := self.local_accounts.why_refused(request)):
            return await handler(request)
        self.audit.refusal(None, request.remote, reason)
        if request.path in (wire.CLOCK_PATH, wire.BATCHES_PATH):  # An agent on this host.
            self.refused_nodes.note(socket.gethostname(), reason)
        reply = web.json_response(body=msgspec.json.encode(wire.Refusal(reason)), status=HTTPStatus.FORBIDDEN)
        reply.force_close()
        return reply

    def _follow(self) -> None:
        """Reload changed files, so that the audit log has the change even if no request comes."""
        if self.users:
            self.users.follow()
        if self.certificate and (context := self.certificate.context()) is not self._context:
            from stallscope_correlator.common.security.certificate_authority import expiry

            with suppress(OSError, ValueError):  # It is being replaced again.
                self._expiry, self._context = expiry(self.certificate.path), context
                self.audit.action(f"{self.certificate.path} is in use, and ends on {self._expiry:%Y-%m-%d}")

    async def _show_audit(self, _: web.Request) -> web.Response:
        folders = [folder for folder in (self._folder, self._settings.credentials) if folder]
        paths = {"actions": [each / audit.ACTIONS for each in folders], "refusals": [self._folder / audit.REFUSALS]}
        shown = {kind: await asyncio.to_thread(audit.newest, paths[kind], MOST_SHOWN) for kind in paths}
        return web.json_response(body=msgspec.json.encode(shown), headers={"Cache-Control": "no-store"})


def _room_for(connections: int) -> int:
    """Half of the open files stay free, so that a flood of connections cannot keep the store from its own."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = max(soft, min(2 * connections, hard))
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    if allowed < 2 * connections:
        log.info("the limit of %d open files leaves room for %d connections", allowed, allowed // 2)
    return min(connections, allowed // 2)
