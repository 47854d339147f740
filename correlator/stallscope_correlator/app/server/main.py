"""Starts the correlator: ingest, the pipeline and the services."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stallscope_collector.address import Address
from stallscope_collector.service import METRICS, listening, metrics_app
from stallscope_correlator.app.pipeline import Pipeline
from stallscope_correlator.app.server.alerts import raise_alerts
from stallscope_correlator.app.server.bucket import publish_to_bucket
from stallscope_correlator.app.server.clock_check import ClockCheck
from stallscope_correlator.app.server.damage_metrics import count_damage
from stallscope_correlator.app.server.garbage import GarbageCollector
from stallscope_correlator.app.server.gpu_time_metrics import count_gpu_time
from stallscope_correlator.app.server.pages import serve_pages
from stallscope_correlator.app.server.prometheus import follow_prometheus
from stallscope_correlator.app.server.refused_nodes import record_refused_nodes
from stallscope_correlator.app.server.reports import serve_reports
from stallscope_correlator.app.server.schedulers import follow_schedulers
from stallscope_correlator.app.server.service import Correlator
from stallscope_correlator.app.server.sql_port import serve_sql
from stallscope_correlator.app.server.topology import watch_topology
from stallscope_correlator.common.security.server_security import ServerSecurity
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.inputs.ingest.routes import IngestRoutes
from stallscope_correlator.inputs.ingest.write_ahead_log import GroupCommit
from stallscope_correlator.store.bucket.startup import open_owned
from stallscope_correlator.store.shared import SharedStore

SERVICES = (
    raise_alerts,
    publish_to_bucket,
    count_damage,
    count_gpu_time,
    record_refused_nodes,
    serve_pages,
    serve_reports,
    serve_sql,
    follow_schedulers,
    follow_prometheus,
    watch_topology,
)
CYCLE_S = 5
CYCLE_PHASE_S = 1.5
"""Agents send on each multiple of five seconds. A cycle just after that finds them all in the log."""
AFTER_SLOW_CYCLE_S = 1
"""A cycle that outlasts its period has missed the phase. The next waits only so long, which lets housekeeping in."""

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(
    settings: CorrelatorSettings, now: Callable[[], float] = time.time, cycle_s: float = CYCLE_S
) -> AsyncIterator[Address]:
    """Take batches and work on them for as long as the context lasts."""
    garbage = GarbageCollector()
    guard = ServerSecurity(settings, now)
    with (
        open_owned(settings.data, settings.bucket) as store,
        ThreadPoolExecutor(1, "pipeline") as worker,
        ThreadPoolExecutor(1, "background") as background,
    ):
        pipeline = Pipeline(store, settings.startup_grace_s, now, settings.retention, settings.dask.live_from_nodes)
        ingest = IngestRoutes(GroupCommit(pipeline.log), now, settings.ingest, guard.refused_nodes)
        app = metrics_app(_Metrics(ingest, pipeline, now))
        app.add_routes(ingest.routes())
        clock_check = ClockCheck(store, now)
        clock_check.run()  # Before any service reads a cursor.
        shared = SharedStore(store, worker)
        correlator = Correlator(
            settings, shared, app, app[METRICS], now, asyncio.Condition(), guard, pipeline.analyse_rows
        )

        async def cycles() -> None:
            while True:
                began = time.monotonic()
                worker.submit(clock_check.run)
                await asyncio.wrap_future(worker.submit(pipeline.run_live))
                async with correlator.analysed:
                    correlator.analysed.notify_all()
                # A clock that stands on the phase must not make it spin.
                pause_s = round((CYCLE_PHASE_S - now()) % cycle_s, 3) or cycle_s
                was_slow = time.monotonic() - began > cycle_s
                await asyncio.sleep(min(pause_s, AFTER_SLOW_CYCLE_S) if was_slow else pause_s)

        async def background_cycles() -> None:
            while True:
                async with correlator.analysed:
                    await correlator.analysed.wait()
                # Incidents are next in the writer's queue, and go first.
                await asyncio.wrap_future(worker.submit(garbage.after_cycle))
                while await asyncio.wrap_future(background.submit(pipeline.run_background)):
                    pass

        async with AsyncExitStack() as stack:
            await stack.enter_async_context(guard.protecting(app))
            stack.enter_context(pipeline.upkeep.using_dask(settings.dask))
            app[METRICS].register(pipeline.upkeep)
            for service in SERVICES:
                await stack.enter_async_context(service(correlator))
            bound = await stack.enter_async_context(listening(app, guard.address, guard.certificate, guard.connections))
            scheme = "https" if guard.certificate else "http"
            log.info("correlator listens on %s://%s and stores in %s", scheme, bound, settings.data)
            working = [asyncio.create_task(each) for each in (background_cycles(), cycles())]
            try:
                yield bound
            finally:
                for task in working:
                    task.cancel()
                worker.submit(pipeline.run_live)


class _Metrics(Collector):
    def __init__(self, ingest: IngestRoutes, pipeline: Pipeline, now: Callable[[], float]) -> None:
        self._intake = ingest
        self._pipeline = pipeline
        self._now = now

    def collect(self) -> Iterator[Metric]:
        name = "stallscope_correlator"
        batches = CounterMetricFamily(f"{name}_batches", "Batches received, by the reply's status.", labels=["code"])
        for code, count in self._intake.replies.items():
            batches.add_metric([str(code)], count)
        yield batches
        yield from self._intake.metrics()

        failures = CounterMetricFamily(f"{name}_failures", "Stages of work that failed.", labels=["stage"])
        for stage, count in self._pipeline.failures.items():
            failures.add_metric([stage], count)
        yield failures
        steps = self._pipeline.shards.steps
        yield CounterMetricFamily(f"{name}_dask_analysis_steps", "Steps of analysis that Dask's workers took.", steps)

        manifest = self._pipeline.store.manifest
        reporting = sum(self._now() - last <= manifest.silent_after_s for last in manifest.latest.values())
        yield GaugeMetricFamily(f"{name}_reporting_nodes", "Nodes whose rows are arriving.", reporting)
        if until := self._pipeline.store.manifest.analysed_until:
            yield GaugeMetricFamily(f"{name}_analysed_timestamp_seconds", "How far results reach.", until)
