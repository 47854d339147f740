"""A correlator that only ingests: the real guard, routes, log, flush and compaction, and no analysis or roll-ups."""

import asyncio
from pathlib import Path

import click
from prometheus_client.registry import Collector

from stallscope_collector.service import listening, metrics_app
from stallscope_correlator.app.server.garbage import GarbageCollector
from stallscope_correlator.app.server.main import CYCLE_PHASE_S, CYCLE_S
from stallscope_correlator.common.security.server_security import ServerSecurity
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.security import SecuritySettings
from stallscope_correlator.inputs.ingest.flush import flush_log
from stallscope_correlator.inputs.ingest.routes import IngestRoutes
from stallscope_correlator.inputs.ingest.write_ahead_log import GroupCommit, WriteAheadLog
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.writer import open_store
from tests.benchmarks._ingest.clock import InjectedClock


class _Metrics(Collector):
    def __init__(self, intake):
        self.collect = intake.metrics


async def serve(settings, now):
    def cycle():
        flush_log(log, store)
        compact(store)
        store.sweep()
        garbage.after_cycle()

    garbage = GarbageCollector()
    with open_store(settings.data) as store:
        guard, log = (
            ServerSecurity(settings, now),
            WriteAheadLog(settings.data / "log", store.manifest.stored_segment),
        )
        intake = IngestRoutes(GroupCommit(log), now)
        app = metrics_app(_Metrics(intake))
        app.add_routes(intake.routes())
        async with guard.protecting(app), listening(app, guard.address, guard.certificate, guard.connections):
            while True:
                await asyncio.sleep((CYCLE_PHASE_S - now()) % CYCLE_S)
                await asyncio.to_thread(cycle)


@click.command()
@click.option("--began", type=float)
@click.option("--data", type=Path)
@click.option("--listen")
@click.option("--credentials", type=Path)
def main(began, data, listen, credentials):
    settings = CorrelatorSettings(data, listen, security=SecuritySettings(credentials=credentials))
    asyncio.run(serve(settings, InjectedClock(began)))


main()
