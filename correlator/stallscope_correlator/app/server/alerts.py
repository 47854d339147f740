"""Keeps incidents in step with each cycle, and delivers their alerts. With no destination they are only recorded."""

import asyncio
import logging
from contextlib import AbstractAsyncContextManager

from stallscope_collector.errors import is_worth_logging
from stallscope_correlator.app.server.service import Correlator, in_background
from stallscope_correlator.incidents.alerts.delivery import AlertSender
from stallscope_correlator.incidents.alerts.destination import Destination
from stallscope_correlator.incidents.alerts.metrics import IncidentMetrics
from stallscope_correlator.incidents.live import IncidentTracker
from stallscope_correlator.store.writer import Change

log = logging.getLogger(__name__)


def raise_alerts(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    settings, store, now = correlator.settings, correlator.store, correlator.now
    tracker = IncidentTracker(store.snapshot(), settings.alerts, int(now()))
    senders = [AlertSender(Destination(each), settings, store.snapshot, now) for each in settings.alerts.destinations]
    metrics = IncidentMetrics(tracker, senders)
    correlator.metrics.register(metrics)

    def advance(change: Change) -> float:
        at = now()
        if abs(at - metrics.stepped_at) > settings.alerts.silent_s / 2:  # The clock has stepped, or a cycle took long.
            tracker.restart_listening(int(at))
        tracker.advance(change, int(at))
        return at

    async def step() -> None:
        stepped_at = await store.change(advance)
        for sender in senders if tracker.published() else ():
            sender.wake_up.set()
        metrics.stepped_at = stepped_at
        await asyncio.to_thread(metrics.read_ledger, store.snapshot())

    async def follow() -> None:
        failures = 0
        while True:
            async with correlator.analysed:
                await correlator.analysed.wait()
            try:
                await step()
            except Exception:
                failures += 1
                if is_worth_logging(failures):
                    log.exception("incidents could not be brought up to date (%d times so far)", failures)

    return in_background(follow(), *(sender.run() for sender in senders))
