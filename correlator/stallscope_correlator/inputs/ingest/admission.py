"""Decides whether a batch is accepted, deferred or rejected. See docs/scaling.md."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from http import HTTPStatus

from aiohttp import web

from stallscope_collector import wire
from stallscope_correlator.common.node_names import may_be_same
from stallscope_correlator.common.security.access import login_name, why_forbidden
from stallscope_correlator.common.security.refused_nodes import RefusedNodes
from stallscope_correlator.common.settings.ingest import IngestSettings
from stallscope_correlator.inputs.ingest.field_cache import FieldCache
from stallscope_correlator.inputs.ingest.name_clashes import NameClashes
from stallscope_correlator.inputs.ingest.rate_limits import NodeSlots, RateLimiter

FURTHEST_AHEAD_S = 3600
LATE_S = 60
EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)
MOST_GPUS = 256
NAMES_PER_LOGIN = 4
RETRY_S = 5


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus, reason: str, retry_s: float = 0) -> None:
        super().__init__(reason)
        self.status = status
        self.headers = {"Retry-After": str(math.ceil(retry_s))} if retry_s else {}


class Admission:
    def __init__(self, settings: IngestSettings, refused_nodes: RefusedNodes) -> None:
        self._refused_nodes = refused_nodes
        self._settings = settings
        self._node_slots = NodeSlots(settings.most_nodes)
        self._names: dict[str, NodeSlots] = defaultdict(lambda: NodeSlots(NAMES_PER_LOGIN))
        self._rates = RateLimiter(settings.node_mib_per_s)
        self._fields = FieldCache()
        self.name_clashes = NameClashes()

    def check(self, request: web.Request, body: bytes, now: float, backfill_bytes: int) -> wire.Batch:
        """Return the batch, if it is taken."""
        with _as_refusal():
            size = wire.unpacked_size(body)
        with self._limiting_large_rejects(request, size), _as_refusal():
            self._check_batch(request, batch := self._fields.decode(body, now), size, now, backfill_bytes)
        return batch

    @contextmanager
    def _limiting_large_rejects(self, request: web.Request, size: int) -> Iterator[None]:
        """Only large rejected batches count against the address's limit, because many nodes may share an address."""
        if size <= wire.CHEAP_TO_DECODE:
            yield
            return
        self._check_rate(sender := f"{login_name(request) or 'someone'} at {request.remote}")
        try:
            yield
        except RefusalError:
            self._rates.charge(sender, size)
            raise

    def _check_batch(self, request: web.Request, batch: wire.Batch, size: int, now: float, backfill: int) -> None:
        if reason := why_forbidden(request, batch):
            raise self._forbidden(batch.node, reason)
        self._check_rate(key := _rate_limit_key(login_name(request), batch.node))
        self._rates.charge(key, size)
        self._take_slot(login_name(request), batch.node)
        _check_gpus(batch)
        newest = _newest_time(batch, now)
        if not is_backfill(batch, now):
            self.name_clashes.note(batch.node, batch.boot, newest, request.remote)
        elif backfill >= self._settings.backfill_mib * 2**20:
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, "live data goes first: backfill is being paced", RETRY_S)

    def _take_slot(self, login: str | None, node: str) -> None:
        if login and not self._names[login].take(node):
            raise self._forbidden(node, f"{login} has lately sent under {NAMES_PER_LOGIN} other names")
        if not self._node_slots.take(node):
            reason = f"{self._settings.most_nodes} nodes are reporting, which is most_nodes in [correlator.ingest]"
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, reason, retry_s=60)

    def _forbidden(self, node: str, reason: str) -> RefusalError:
        self._refused_nodes.note(node, reason)
        return RefusalError(HTTPStatus.FORBIDDEN, reason)

    def _check_rate(self, sender: str) -> None:
        if wait_s := self._rates.wait_s(sender):
            limit = f"{self._settings.node_mib_per_s:g} MiB a second, which is node_mib_per_s in [correlator.ingest]"
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, f"{sender} sends more than {limit}", wait_s)


def is_backfill(batch: wire.Batch, now: float) -> bool:
    return max(batch.times, default=now) < now - LATE_S


def _rate_limit_key(login: str | None, node: str) -> str:
    """A login may put any domain after its name, and must not get a further allowance for each."""
    return (login if login and may_be_same(login, node) else node).lower()


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except wire.MalformedBatchError as error:
        raise RefusalError(HTTPStatus.BAD_REQUEST, str(error)) from None
    except wire.UnsupportedBatchError as error:
        raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, str(error)) from None


def _newest_time(batch: wire.Batch, now: float) -> int:
    times = batch.times or {int(now)}
    if (newest := max(times)) > now + FURTHEST_AHEAD_S:
        raise RefusalError(HTTPStatus.BAD_REQUEST, f"a row's time is {newest - now:.0f} s in the future")
    if min(times) < EARLIEST.timestamp():
        raise RefusalError(HTTPStatus.BAD_REQUEST, f"a row's time, {min(times)}, is before {EARLIEST.year}")
    return newest


def _check_gpus(batch: wire.Batch) -> None:
    for table, block in batch.tables.items():
        if len(block.times) > MOST_GPUS and (gpus := len({*block.labels.get("gpu", ())})) > MOST_GPUS:
            reason = f"table {table} names {gpus} GPUs, and a node may have at most {MOST_GPUS}"
            raise RefusalError(HTTPStatus.BAD_REQUEST, reason)
