"""Follows the configured Prometheus server, and has its recent past imported behind the live data."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from functools import partial
from time import monotonic
from typing import TypeVar

from msgspec.structs import replace
from prometheus_client import Gauge

from stallscope_collector.errors import UserError, is_worth_logging
from stallscope_correlator.app.server.service import Correlator, in_background
from stallscope_correlator.store.writer import Change

RETRY_S, LONGEST_RETRY_S = 5, 30
Result = TypeVar("Result")

log = logging.getLogger(__name__)


def follow_prometheus(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    if not correlator.settings.prometheus.url:
        return in_background(*([_forget(correlator)] if correlator.store.snapshot().manifest.scraping.lag_s else []))
    from stallscope_correlator.app.prometheus_import.recent_past import import_recent_past
    from stallscope_correlator.inputs.prometheus.reader import reader_for

    reader_for(correlator.settings.prometheus)  # A file that cannot be read stops the start.
    return in_background(_follow(correlator), import_recent_past(correlator))


async def _forget(correlator: Correlator) -> None:
    """Its nodes are no longer waited for. Its place is kept, in case it is followed again."""

    def edit(change: Change) -> None:
        change.manifest.scraping = replace(change.manifest.scraping, lag_s=0)

    await correlator.store.change(edit)


async def _follow(correlator: Correlator) -> None:
    from stallscope_correlator.inputs.prometheus.follower import LONGEST_STEP_S, PrometheusFollower
    from stallscope_correlator.inputs.prometheus.reader import reader_for

    settings, store, now = correlator.settings.prometheus, correlator.store, correlator.now
    follower, failures, retry_at = PrometheusFollower(settings.delay_s, store.snapshot(), int(now())), 0, 0.0
    gauge = partial(Gauge, namespace="stallscope_prometheus", registry=correlator.metrics)
    is_up = gauge("up", "Whether the followed server gave GPU series when it was last asked.")
    gauge("read_timestamp_seconds", "How far it has been read.").set_function(
        lambda: store.snapshot().manifest.scraping.until
    )
    log.info("following %s", settings.base_url)
    while True:
        if now() < follower.due(store.snapshot()) or monotonic() < retry_at:
            await asyncio.sleep(0.25)
            continue
        try:
            # Made anew each time, because a token's file may have been renewed.
            reader = reader_for(settings, LONGEST_STEP_S, pauses_s=())
            progress = await _in_a_thread(partial(follower.read, reader, store.snapshot(), int(now())))
            if progress:
                await store.change(partial(follower.store, progress=progress, listener=correlator.analyse_rows))
        except Exception as error:
            is_up.set(0)
            if is_worth_logging(failures := failures + 1):
                log.warning("Prometheus cannot be read: %s", error, exc_info=not isinstance(error, UserError | OSError))
            retry_at = monotonic() + min(RETRY_S * failures, LONGEST_RETRY_S)
            continue
        if failures:
            log.info("Prometheus answers again")
        is_up.set(1)
        failures, retry_at = 0, 0 if progress else monotonic() + RETRY_S


async def _in_a_thread(work: Callable[[], Result]) -> Result:
    """A daemon thread, so that a server that does not answer cannot hold up an exit."""
    done: Future[Result] = Future()

    def run() -> None:
        if done.set_running_or_notify_cancel():
            try:
                done.set_result(work())
            except BaseException as error:
                done.set_exception(error if isinstance(error, Exception) else RuntimeError(error))

    threading.Thread(target=run, name="prometheus", daemon=True).start()
    return await asyncio.wrap_future(done)
