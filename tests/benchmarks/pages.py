"""The cost of the pages at 8,192 simulated GPUs.

First one job on all nodes, for a minute of raw rows and for 30 days. Then each page over a year with a million jobs.
"""

import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import polars as pl
from aiohttp.test_utils import TestClient, TestServer

from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports.attempts import find
from stallscope_correlator.serving.web import html, job
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.measures import SOURCES
from stallscope_correlator.serving.web.query_pool import Limits
from stallscope_correlator.serving.web.time_axis import TimeSpan
from stallscope_correlator.store.compaction import compact
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping.roll_up import roll_up
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store
from tests.benchmarks import _large_store
from tests.benchmarks.queries import UNTIL
from tests.support import pages, scenario
from tests.support.simulated_runs import write_run

NODES, DAYS = 1024, 30
LARGEST_KB = 200
PATHS = (
    *("/", "/search?q=user7", "/jobs", "/jobs?days=30", "/jobs?days=365", "/jobs?days=365&owner=user7"),
    *("/incidents?days=365", "/incidents/{incident}", "/jobs/1000", "/jobs/1100500", "/nodes/gpu01"),
)


def run():
    with TemporaryDirectory() as folder:
        began = _write(Path(folder))
        minute_kb, minute_s = _page(Path(folder), TimeSpan(began, began + 60))
        month_kb, month_s = _page(Path(folder), TimeSpan(began - DAYS * 86_400, began + 60))
    print(f"one minute: {minute_kb:.0f} kB in {minute_s:.1f} CPU-seconds")
    print(f"{DAYS} days of {NODES:,} simulated nodes: {month_kb:.0f} kB in {month_s:.1f} CPU-seconds")
    with TemporaryDirectory() as folder, open_store(Path(folder)) as store:
        _large_store.write(store, NODES, _large_store.simulated_minute(NODES), UNTIL)
        asyncio.run(_every_page(store.snapshot()))
    return max(minute_kb, month_kb) <= LARGEST_KB


def _write(folder):
    """Earlier hours are copies of the simulated one, so they compress better than real ones, and draw flat lines."""
    family = scenario.load_set("development")["healthy"]
    large = {"shape": "language", "nodes": NODES, "start_s": -100}
    changes = {"duration_s": 60, "job": large, "neighbours": [], "cluster": family.cluster | {"rails": 8}}
    plan = scenario.draw(msgspec.structs.replace(family, **changes), seed=1)
    with open_store(folder) as store:
        write_run(store, plan)
        while roll_up(store):
            pass
        parts = [file for file in store.manifest.files if file.table in {f"{name}_hours" for name in SOURCES}]
        with store.change() as change:
            for part in parts:
                hour = pl.read_parquet(folder / part.path)
                for day in range(DAYS):
                    earlier = (pl.col("time") - pl.duration(days=day, hours=hours) for hours in range(1, 25))
                    change.add_rows(part.table, pl.concat(map(hour.with_columns, earlier)))
        for _ in range(DAYS):  # As a correlator would have merged them.
            compact(store)
    return plan.began


async def _every_page(snapshot):
    async with TestClient(TestServer(pages.app(pages.Site(snapshot, None, UNTIL)))) as client:
        [latest] = (await pages.read(client, "/v1/incidents", sort="start", limit=1))["incidents"]
        for path in (each.format(incident=latest["id"]) for each in PATHS):
            cpu, wall = time.process_time(), time.monotonic()
            await client.get(path, allow_redirects=False, raise_for_status=True)
            print(f"{path}: {time.process_time() - cpu:.2f} CPU-seconds in {time.monotonic() - wall:.2f} s")


def _page(folder, span):
    with open_views(folder) as views:
        [attempt] = find(views, "1000")
    with open_views(folder) as views:
        views.execute(f"SET threads = {Limits().cores_each}; SET memory_limit = '{Limits().memory_mib_each} MiB'")
        start = time.process_time()
        page = job.load(PageContext(views, Snapshot.of(folder), CorrelatorSettings(), span.until), attempt, [], span)
        size = len(html.render("job", html.PageFrame("./", now=span.until), page=page).encode())
    assert all(plot.peers.median[len(plot.peers.median) // 2] is not None for plot in page.layers.plots[:4])
    return size / 1000, time.process_time() - start
