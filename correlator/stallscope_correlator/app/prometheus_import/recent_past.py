"""Imports the hours before a correlator began to follow Prometheus. It runs in a process of its own."""

import asyncio
import logging
import multiprocessing.connection
import os
import sys

from msgspec.structs import replace

from stallscope_collector.clock import HOUR, MINUTE
from stallscope_collector.errors import UserError
from stallscope_correlator.app.prometheus_import import analyse
from stallscope_correlator.app.server.service import Correlator
from stallscope_correlator.common.records.clusters import ClusterState
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.inputs.prometheus.history import HistoryFetcher
from stallscope_correlator.inputs.prometheus.reader import reader_for
from stallscope_correlator.store import imports, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.writer import Change

RETRY_S = 5 * MINUTE

log = logging.getLogger(__name__)


async def import_recent_past(correlator: Correlator) -> None:
    settings, store = correlator.settings, correlator.store
    if not (hours := settings.prometheus.history_hours):
        return
    while not await asyncio.to_thread(_is_ready, settings, store.snapshot()):
        async with correlator.analysed:
            await correlator.analysed.wait()
    scraping = store.snapshot().manifest.scraping
    since, until = scraping.since - hours * HOUR, scraping.since
    if 0 < scraping.history_from <= since:
        return
    log.info("importing the %d hours before it began to follow Prometheus", hours)
    while not await _ran(multiprocessing.get_context("spawn").Process(target=_import, args=(settings, since, until))):
        log.warning("the past could not be imported from Prometheus; trying again in %d s", RETRY_S)
        await asyncio.sleep(RETRY_S)

    def note(change: Change) -> None:
        change.manifest.scraping = replace(change.manifest.scraping, history_from=since)

    await store.change(note)
    log.info("the past has been imported from Prometheus")


def _is_ready(settings: CorrelatorSettings, snapshot: Snapshot) -> bool:
    """Once live rows come, and each scheduler has told of its jobs."""
    answered = {each.cluster for each in records.active(snapshot, ClusterState) if each.seen_time}
    awaited = {each.cluster for each in (*settings.slurm, *settings.kubernetes)}
    return bool(snapshot.manifest.scraping.since) and awaited <= answered


async def _ran(process: multiprocessing.process.BaseProcess) -> bool:
    process.start()
    try:
        await asyncio.to_thread(multiprocessing.connection.wait, [process.sentinel])
        process.join()
    finally:
        process.kill()
        process.join()
    return process.exitcode == 0


def _import(settings: CorrelatorSettings, since: int, until: int) -> None:
    os.nice(10)
    os.setpgrp()  # The correlator stops it. A Ctrl-C in the terminal would only print a traceback.
    parent = os.getppid()

    def stop_if_orphaned() -> None:
        if os.getppid() != parent:
            sys.exit(1)

    try:
        for _ in HistoryFetcher(settings.data, reader_for(settings.prometheus)).fetch(since, until):
            stop_if_orphaned()
        # The newest first, and one at a time, which leaves the other CPUs to the correlator.
        for day in reversed(imports.days(Snapshot.of(settings.data), since, until)):
            analyse(settings.data, [day], settings.startup_grace_s, stop_if_orphaned)
    except (UserError, OSError) as error:
        sys.exit(str(error))
