"""Stores which nodes are being refused, for `doctor`, the pages and SQL, and counts them at /metrics."""

import logging
from contextlib import AbstractAsyncContextManager
from functools import partial

from prometheus_client import Gauge

from stallscope_correlator.app.server.service import Correlator, in_background
from stallscope_correlator.common.records.refusals import RefusedNode
from stallscope_correlator.store import records

log = logging.getLogger(__name__)


def record_refused_nodes(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    refused = correlator.guard.refused_nodes
    name, meaning = "stallscope_correlator_refused_nodes", "Nodes that were refused with HTTP 403 in the last minute."
    Gauge(name, meaning, registry=correlator.metrics).set_function(lambda: len(refused.current()))

    async def follow() -> None:
        stored = None if correlator.store.snapshot().has(RefusedNode.table) else list[RefusedNode]()
        while True:
            async with correlator.analysed:
                await correlator.analysed.wait()
            if (current := refused.current()) != stored:
                try:
                    now = int(correlator.now())
                    await correlator.store.change(partial(records.restate, kind=RefusedNode, records=current, now=now))
                    stored = current
                except Exception as error:
                    log.warning("the refused nodes could not be stored: %s", error)

    return in_background(follow())
