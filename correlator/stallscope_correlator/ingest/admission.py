"""Whether a batch is taken now, later or never. See docs/ingest.md."""

import math
from functools import lru_cache
from http import HTTPStatus

from aiohttp import web

from stallscope_collector import wire
from stallscope_correlator.ingest.allowances import Places, Rates
from stallscope_correlator.ingest.backfill import LATE_S
from stallscope_correlator.ingest.namesakes import Namesakes
from stallscope_correlator.security.access import login_name, why_forbidden
from stallscope_correlator.security.user import short_name
from stallscope_correlator.settings.ingest import MOST_NODES_EVER, IngestSettings

FURTHEST_AHEAD_S = 3600
MOST_GPUS = 256
RETRY_S = 5

_rate_payer = lru_cache(MOST_NODES_EVER)(short_name)
"""A login may put any domain after its name."""


class RefusalError(Exception):
    def __init__(self, status: HTTPStatus, reason: str, retry_s: float = 0) -> None:
        super().__init__(reason)
        self.status = status
        self.headers = {"Retry-After": str(math.ceil(retry_s))} if retry_s else {}


class Admission:
    def __init__(self, settings: IngestSettings) -> None:
        self._settings = settings
        self._places = Places(settings.most_nodes)
        self._rates = Rates(settings.node_mib_per_s)
        self.namesakes = Namesakes()

    def check(self, request: web.Request, body: bytes, now: float, unflushed_bytes: int) -> None:
        batch = self._decoded(request, body)
        if reason := why_forbidden(request, batch):
            raise RefusalError(HTTPStatus.FORBIDDEN, reason)
        self._spend(_rate_payer(batch.node), wire.unpacked_size(body))
        if not self._places.take(batch.node):
            reason = f"{self._settings.most_nodes} nodes are reporting, which is most_nodes in [correlator.ingest]"
            raise RefusalError(HTTPStatus.SERVICE_UNAVAILABLE, reason, retry_s=60)
        _check_gpus(batch)
        newest = max((max(block.times) for block in batch.tables.values()), default=0)
        if newest > now + FURTHEST_AHEAD_S:
            raise RefusalError(HTTPStatus.BAD_REQUEST, f"a row's time is {newest - now:.0f} s in the future")
        if newest >= now - LATE_S:
            self.namesakes.note(batch.node, batch.boot, newest, request.remote)
        elif unflushed_bytes >= self._settings.backfill_mib * 2**20:
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, "live data goes first: backfill is being paced", RETRY_S)

    def _decoded(self, request: web.Request, body: bytes) -> wire.Batch:
        try:
            # Only decoding tells the node. Many may share a login or an address, so these pay for large batches alone.
            if (size := wire.unpacked_size(body)) > wire.CHEAP_TO_DECODE:
                self._spend(f"{login_name(request) or 'someone'} at {request.remote}", size)
            return wire.decode(body)
        except wire.MalformedBatchError as error:
            raise RefusalError(HTTPStatus.BAD_REQUEST, str(error)) from None
        except wire.UnsupportedBatchError as error:
            raise RefusalError(HTTPStatus.UNPROCESSABLE_ENTITY, str(error)) from None

    def _spend(self, sender: str, size: int) -> None:
        if wait_s := self._rates.spend(sender, size):
            limit = f"{self._settings.node_mib_per_s:g} MiB a second, which is node_mib_per_s in [correlator.ingest]"
            raise RefusalError(HTTPStatus.TOO_MANY_REQUESTS, f"{sender} sends more than {limit}", wait_s)


def _check_gpus(batch: wire.Batch) -> None:
    for table, block in batch.tables.items():
        if len(block.times) > MOST_GPUS and (gpus := len({*block.labels.get("gpu", ())})) > MOST_GPUS:
            reason = f"table {table} names {gpus} GPUs, and a node may have at most {MOST_GPUS}"
            raise RefusalError(HTTPStatus.BAD_REQUEST, reason)
