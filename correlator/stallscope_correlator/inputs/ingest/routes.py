"""The HTTP routes that agents call, for the time and for batches. See docs/formats.md."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from http import HTTPStatus

import msgspec
from aiohttp import web
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from stallscope_collector import wire
from stallscope_correlator.common.security.refused_nodes import RefusedNodes
from stallscope_correlator.common.settings.ingest import IngestSettings
from stallscope_correlator.inputs.ingest.admission import RETRY_S, Admission, RefusalError, is_backfill
from stallscope_correlator.inputs.ingest.write_ahead_log import GroupCommit

BODY_WITHIN_S = 20


class IngestRoutes:
    def __init__(
        self,
        commit: GroupCommit,
        now: Callable[[], float] = time.time,
        settings: IngestSettings | None = None,
        refused_nodes: RefusedNodes | None = None,
    ) -> None:
        self._commit = commit
        self._now = now
        self._admission = Admission(settings or IngestSettings(), refused_nodes or RefusedNodes())
        self.replies: Counter[int] = Counter({HTTPStatus.OK.value: 0})

    def routes(self) -> list[web.RouteDef]:
        return [web.get(wire.CLOCK_PATH, self._tell_time), web.post(wire.BATCHES_PATH, self._take_batch)]

    def metrics(self) -> Iterator[Metric]:
        name, log = "stallscope_correlator", self._commit.log
        yield GaugeMetricFamily(f"{name}_log_bytes", "Acknowledged, and not yet in Parquet.", log.size_bytes)
        yield CounterMetricFamily(f"{name}_damaged_log_bytes", "Of the log, that could not be read.", log.damaged_bytes)
        clashes = GaugeMetricFamily(f"{name}_name_clash", "1 while two agents use this name.", labels=["node"])
        for node in self._admission.name_clashes.clashing(self._now()):
            clashes.add_metric([node], 1)
        yield clashes

    async def _tell_time(self, _: web.Request) -> web.Response:
        return _reply(HTTPStatus.OK, wire.Receipt(self._now(), self._now()))

    async def _take_batch(self, request: web.Request) -> web.Response:
        received = self._now()
        try:
            body = await _body(request)
            batch = self._admission.check(request, body, self._now(), self._commit.backfill_bytes)
            await self._log(body, batch)
            reply = _reply(HTTPStatus.OK, wire.Receipt(received, self._now()))
        except RefusalError as refusal:
            reply = _reply(refusal.status, wire.Refusal(str(refusal)), refusal.headers)
        self.replies[reply.status] += 1
        return reply

    async def _log(self, body: bytes, batch: wire.Batch) -> None:
        try:
            await self._commit.append(body, batch, is_backfill=is_backfill(batch, self._now()))
        except OSError as error:
            reason = f"the correlator cannot write its log: {error.strerror}"
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, reason, RETRY_S) from None


async def _body(request: web.Request) -> bytes:
    # A web page cannot send this type to another origin, so a browser on this machine cannot be made to write.
    if request.content_type != wire.CONTENT_TYPE:
        reason = f"not a stallscope batch: the type must be {wire.CONTENT_TYPE}"
        raise RefusalError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
    body = bytearray()
    try:
        async with asyncio.timeout(None if request.content.is_eof() else BODY_WITHIN_S):  # Timers are costly.
            while max(len(body), request.content_length or 0) <= wire.LARGEST_BODY:
                if request.content.at_eof():
                    return bytes(body)
                body += await request.content.readany()
    except (ConnectionError, TimeoutError):
        raise RefusalError(HTTPStatus.REQUEST_TIMEOUT, "the batch was cut off") from None
    raise RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a batch may hold at most {wire.LARGEST_BODY} bytes")


def _reply(status: HTTPStatus, body: msgspec.Struct, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(body), headers=headers, content_type="application/json")
