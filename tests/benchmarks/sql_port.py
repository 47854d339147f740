"""What the SQL port adds to a query, beside a DuckDB in this process that already has every view."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import psycopg

from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.store.query import open_views
from tests.support.postgres import sql_port

QUERIES = (
    "SELECT 1",
    "SELECT job, cause, start_time FROM stalls ORDER BY start_time",
    "SELECT state, sum(gpu_ms) FROM ledger GROUP BY state",
    "SELECT time, avg(utilisation_pct) FROM gpu GROUP BY time ORDER BY time",
    "SELECT state, sum(gpu_ms) FROM usage('2026-12-25', '2026-12-26') GROUP BY state",
)
MANY_ROWS = "SELECT range, range / 7, 'gpu' || range, to_timestamp(range) FROM range(100_000)"
ROUNDS = 25
MOST_ADDED_MS = 10


def milliseconds(connection, sql):
    began = perf_counter()
    connection.execute(sql).fetchall()
    return (perf_counter() - began) * 1000


def run():
    with TemporaryDirectory() as scratch:
        replay([EXAMPLE], folder := Path(scratch), startup_grace_s=600)
        with open_views(folder) as views, sql_port(folder) as url, psycopg.connect(url, autocommit=True) as port:
            added = []
            for sql in QUERIES:
                pairs = [(milliseconds(views, sql), milliseconds(port, sql)) for _ in range(ROUNDS)]
                direct, served = map(median, zip(*pairs, strict=True))
                print(f"{direct:6.1f} ms directly, {served:6.1f} ms through the port: {sql}")
                added.append(served - direct)
            print(f"100,000 rows of four columns reach psycopg in {milliseconds(port, MANY_ROWS):.0f} ms")
    print(f"The port adds {median(added):.1f} ms to the median query (target: {MOST_ADDED_MS} ms)")
    return median(added) <= MOST_ADDED_MS
