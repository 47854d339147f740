"""Each dashboard's last hour and a year's usage by team at 8,192 simulated GPUs, at rest and while agents send.

A real correlator with its default settings serves the SQL port. A dashboard's queries are sent one after another.
"""

import asyncio
import multiprocessing
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import polars as pl
import psycopg
from msgspec.structs import replace

from stallscope_collector import wire
from stallscope_correlator.app.server.main import serving
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.sql import SqlSettings
from stallscope_correlator.simulation import output
from stallscope_correlator.store import manifest
from stallscope_correlator.store.writer import open_store
from tests.benchmarks import _large_store
from tests.benchmarks._large_accounts import HOUR, MINUTE, YEAR
from tests.dashboards.grafana import DASHBOARDS, View, ask
from tests.support.commands import eventually, free_port

NODES = 1024
UNTIL = 1_790_000_040
BATCH_S, SENDS_FOR_S, ROUNDS_AT_REST = 5, 120, 3
MOST_S = 1
BY_TEAM = "SELECT team, sum(gpu_ms) / 3.6e6 FROM team_usage(to_timestamp({}), to_timestamp({})) GROUP BY team"
YEAR_BY_TEAM = "a year by team"
SPAWN = multiprocessing.get_context("spawn")


def run():
    minute = _large_store.simulated_minute(NODES)
    with TemporaryDirectory() as scratch:
        with open_store(folder := Path(scratch)) as store:
            _large_store.write(store, NODES, minute, UNTIL)
            print(f"{8 * NODES:,} simulated GPUs; a year of history in {len(store.manifest.files):,} files")
        return measure(folder, encoded(minute))


def measure(folder, rounds):
    clock_offset = SPAWN.Value("d", UNTIL - time.time())

    def now():
        return time.time() + clock_offset.value

    with correlator(folder, clock_offset) as (pid, ingest, url), psycopg.connect(url, autocommit=True) as connection:
        visitor = Visitor(connection, pid)
        at_rest = [visitor.visit_each(UNTIL + 7) for _ in range(ROUNDS_AT_REST)]
        clock_offset.value = UNTIL - time.time()
        with ThreadPoolExecutor(1) as agents:
            sending, busy = agents.submit(asyncio.run, send(ingest, rounds, now)), []
            time.sleep(2 * BATCH_S)
            while not sending.done():
                busy.append(visitor.visit_each(now(), pause_s=1))
            behind_s = UNTIL + SENDS_FOR_S - manifest.read(folder).analysed_until
    return report(at_rest, busy, sending.result(), behind_s)


class Visitor:
    def __init__(self, connection, correlator_pid):
        self._connection = connection
        self._threads = Path(f"/proc/{correlator_pid}/task")
        [(incident,)] = connection.execute("SELECT arg_max(id, start_time) FROM incidents").fetchall()
        self._values = {"job": _large_store.LARGEST_JOB, "node": "gpu01", "incident": incident}

    def visit_each(self, until, pause_s=0):
        """The seconds that each page took, and the workers' CPU seconds for it."""
        views = (View(name, until - HOUR, until, self._values) for name in DASHBOARDS)
        pages, costs = {view.name: [sql for _, sql, _ in view.queries()] for view in views}, {}
        for name, queries in (pages | {YEAR_BY_TEAM: [BY_TEAM.format(until - YEAR, until)]}).items():
            began, spent = time.perf_counter(), self._cpu_s()
            answers = [ask(self._connection, sql, name)[1] for sql in queries]
            costs[name] = time.perf_counter() - began, self._cpu_s() - spent
            assert 2 * sum(map(bool, answers)) >= len(answers), f"most of {name} is empty"
            time.sleep(pause_s)
        return costs

    def _cpu_s(self):
        workers = " ".join(path.read_text() for path in self._threads.glob("*/children")).split()
        ticks = (int(each) for pid in workers for each in Path("/proc", pid, "stat").read_text().split()[13:15])
        return sum(ticks) / os.sysconf("SC_CLK_TCK")


def report(at_rest, busy, delays_s, behind_s):
    def medians(visits, name):
        return [median(figures) for figures in zip(*(costs[name] for costs in visits), strict=True)]

    print(f"{'median seconds':16}{'at rest':>9}{'CPU':>9}{'ingesting':>12}{'CPU':>9}")
    for name in at_rest[0]:
        print("{:16}{:9.2f}{:9.2f}{:12.2f}{:9.2f}".format(name, *medians(at_rest, name), *medians(busy, name)))
    print(f"Every batch was on disk within {max(delays_s):.1f} s of being due (target: {BATCH_S} s)")
    print(f"Results ended {behind_s} s behind the last batch")
    slowest, year = max(medians(busy, name)[0] for name in DASHBOARDS), medians(busy, YEAR_BY_TEAM)[0]
    print(f"During ingest: slowest dashboard {slowest:.2f} s, a year {year:.2f} s (target: {MOST_S} s each)")
    return max(slowest, year) <= MOST_S and max(delays_s) <= BATCH_S


def encoded(minute):
    """What all agents send in each round, made beforehand so that sending costs little."""
    spans = [pl.col("time").is_between(first + 1, first + BATCH_S) for first in range(0, MINUTE, BATCH_S)]
    parts = [output.batches({table: rows.filter(span) for table, rows in minute.items()}, "boot", 0) for span in spans]

    def body(batch, sequence):
        later = UNTIL + sequence // len(parts) * MINUTE
        tables = {
            name: replace(block, times=[at + later for at in block.times]) for name, block in batch.tables.items()
        }
        return wire.encode(replace(batch, sequence=sequence, tables=tables))

    return [[body(batch, at) for batch in parts[at % len(parts)]] for at in range(SENDS_FOR_S // BATCH_S)]


async def send(address, rounds, now):
    """How long after it was due the last batch of each round was acknowledged."""
    headers, delays_s = {"Content-Type": wire.CONTENT_TYPE}, []
    async with aiohttp.ClientSession(f"http://{address}", headers=headers, raise_for_status=True) as session:

        async def post(body):
            async with session.post(wire.BATCHES_PATH, data=body) as reply:
                await reply.read()

        for number, bodies in enumerate(rounds, start=1):
            await asyncio.sleep((due := UNTIL + number * BATCH_S) - now())
            await asyncio.gather(*map(post, bodies))
            delays_s.append(now() - due)
    return delays_s


@contextmanager
def correlator(folder, clock_offset):
    ingest, sql = (f"127.0.0.1:{free_port()}" for _ in range(2))
    settings = CorrelatorSettings(data=folder, listen=ingest, sql=SqlSettings(listen=sql))
    ready, stop = (SPAWN.Event() for _ in range(2))
    process = SPAWN.Process(target=serve, args=(settings, clock_offset, ready, stop))
    process.start()
    try:
        eventually(ready.is_set)
        yield process.pid, ingest, f"postgresql://grafana@{sql}/stallscope"
    finally:
        stop.set()
        process.join()


def serve(settings, clock_offset, ready, stop):
    async def until_stopped():
        async with serving(settings, lambda: time.time() + clock_offset.value):
            ready.set()
            await asyncio.to_thread(stop.wait)

    asyncio.run(until_stopped())
