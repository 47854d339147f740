"""The time to open each dashboard, and a year's usage by team, at 8,192 simulated GPUs.

A real correlator with its default settings serves the SQL port. A dashboard's queries are sent one after another: for
an hour, a day and 30 days at rest, and then for an hour while all agents send.
"""

import asyncio
import multiprocessing
import re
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
from stallscope_correlator.store import database, manifest
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.writer import open_store
from tests.benchmarks import _large_accounts, _large_store
from tests.benchmarks._dashboard_visitor import RANGES, YEAR_BY_TEAM, Visitor
from tests.benchmarks._large_accounts import MINUTE
from tests.dashboards.grafana import DASHBOARDS
from tests.support.commands import eventually, free_port

NODES = 1024
UNTIL = 1_790_000_040
BATCH_S, SENDS_FOR_S, ROUNDS_AT_REST = 5, 120, 3
MOST_S = 1
SPAWN = multiprocessing.get_context("spawn")


def run():
    minute = _large_store.simulated_minute(NODES)
    with TemporaryDirectory() as scratch:
        with open_store(folder := Path(scratch)) as store:
            _large_store.write(store, NODES, minute, UNTIL, read=words_in_queries())
            with store.change() as change:
                _large_accounts.add_long_history(change, running := _large_store.plan(NODES, UNTIL), UNTIL)
                _large_accounts.add_month_of_timeline(change, running, UNTIL)
            index(store)
            print(f"{8 * NODES:,} simulated GPUs; a year of history in {len(store.manifest.files):,} files")
        return measure(folder, encoded(minute))


def words_in_queries():
    macros = database.sql_files("stallscope_correlator.store.query", "macros")
    return set(re.findall(r"\w+", " ".join([str(DASHBOARDS).replace("\\n", " "), *macros.values()])))


def measure(folder, rounds):
    clock_offset = SPAWN.Value("d", UNTIL - time.time())

    def now():
        return time.time() + clock_offset.value

    with (
        correlator(folder, clock_offset) as (pid, ingest, url),
        psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection,
    ):
        visitor = Visitor(connection, pid)
        at_rest = medians([visitor.open_each(UNTIL + 7, RANGES) for _ in range(ROUNDS_AT_REST)])
        rows = visitor.open_each_row(UNTIL + 7)
        clock_offset.value = UNTIL - time.time()
        with ThreadPoolExecutor(1) as agents:
            sending, busy = agents.submit(asyncio.run, send(ingest, rounds, now)), []
            time.sleep(2 * BATCH_S)
            while not sending.done():
                busy.append(visitor.open_each(now(), ["hour"], pause_s=1))
            behind_s = UNTIL + SENDS_FOR_S - manifest.read(folder).analysed_until
    return report(at_rest, rows, medians(busy), sending.result(), behind_s)


def medians(rounds):
    return {key: [median(each) for each in zip(*(costs[key] for costs in rounds), strict=True)] for key in rounds[0]}


def report(at_rest, rows, busy, delays_s, behind_s):
    def cells(*costs):
        return "".join("{:10.2f} ({:.2f})".format(*each) for each in costs)

    print(f"{'seconds (CPU)':14}" + "".join(f"{title:>17}" for title in (*RANGES, "hour, ingesting")))
    for name in DASHBOARDS:
        print(f"{name:14}{cells(*(at_rest[name, span] for span in RANGES), busy[name, 'hour'])}")
    print(f"{YEAR_BY_TEAM}, at rest and ingesting:{cells(at_rest[YEAR_BY_TEAM], busy[YEAR_BY_TEAM])}")
    print(f"The slowest of {len(rows) // len(RANGES)} collapsed rows, at rest:")
    for key in sorted(rows, key=rows.get, reverse=True)[:10]:
        print(cells(rows[key]), *key, sep="  ")
    print(f"Every batch was on disk within {max(delays_s):.1f} s of being due (target: {BATCH_S} s)")
    print(f"Results ended {behind_s} s behind the last batch")
    slowest = [max(seconds for seconds, _ in costs.values()) for costs in (at_rest, busy)]
    print("Slowest to open: {:.2f} s at rest, {:.2f} s during ingest (target: {} s)".format(*slowest, MOST_S))
    return max(slowest) <= MOST_S and max(delays_s) <= BATCH_S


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
