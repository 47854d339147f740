"""Reads the configured topology files, and again whenever one changes."""

import asyncio
import logging
from contextlib import AbstractAsyncContextManager

from stallscope_correlator.app.server.service import Correlator, in_background

log = logging.getLogger(__name__)


def watch_topology(correlator: Correlator) -> AbstractAsyncContextManager[None]:
    """With no files there may still be the wiring of earlier ones to end."""
    wired = correlator.store.snapshot().has("wiring")
    return in_background(*([_watch(correlator)] if correlator.settings.topology.files or wired else []))


async def _watch(correlator: Correlator) -> None:
    from stallscope_correlator.inputs.topology.watcher import Watcher

    settings = correlator.settings.topology
    watcher = Watcher(settings.files, correlator.now)
    while True:
        try:
            if await asyncio.to_thread(watcher.read_changed):
                await correlator.store.change(watcher.store)
                watcher.stored()
        except Exception:
            log.exception("topology: the wiring could not be stored")
        await asyncio.sleep(settings.period_s)
