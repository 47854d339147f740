"""What a start, a change and a look at the present cost, with a week's files and with a large cluster's year."""

import os
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl

from stallscope_correlator.store import manifest
from stallscope_correlator.store.compaction import MOST_MERGES
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.indexing import index
from stallscope_correlator.store.roll_up_columns import SUMMARISED
from stallscope_correlator.store.writer import Store, open_store

NOW = 1_790_000_000
WEEK_FILES, YEAR_FILES = 1000, int(os.environ.get("FILES", 55_000))
MERGING_FILES = 1000
MOST_GROWTH = 2


def listed(count, merges):
    """Only the manifest lists them. Nothing here opens one."""
    for number in range(count):
        table, last = SUMMARISED[number % len(SUMMARISED)], NOW - 60 * (number // len(SUMMARISED))
        path = f"tables/{table}/{last}-{merges:012}.parquet"
        yield DataFile(path, table, last - 59, last, 1000, merges, stage="rolled_up", bytes=2**20, checksum=2**31)


def cpu_ms(work):
    def once():
        began = time.process_time()
        work()
        return (time.process_time() - began) * 1000

    return median(once() for _ in range(15))


def costs(files):
    with TemporaryDirectory() as name, open_store(folder := Path(name)) as store:
        with store.change() as change:
            change.manifest.loose += [*listed(files, MOST_MERGES), *listed(MERGING_FILES, 0)]
        index(store)

        def add_a_row():
            with store.change() as change:
                change.append("host", pl.DataFrame({"time": [NOW], "node": ["n1"]}))

        return {
            "start, ms": cpu_ms(lambda: Store(folder)),
            "change, ms": cpu_ms(add_a_row),
            "choosing the last minute's files, ms": cpu_ms(lambda: store.snapshot().select("gpu", NOW - 60)),
            "manifest, KiB": (folder / manifest.NAME).stat().st_size / 1024,
        }


def run() -> bool:
    week, year = costs(WEEK_FILES), costs(YEAR_FILES)
    for name in week:
        print(f"{name}: {week[name]:.2f} with {WEEK_FILES:,} old files, {year[name]:.2f} with {YEAR_FILES:,}")
    growth = max(year[name] / week[name] for name in week)
    print(f"{YEAR_FILES / WEEK_FILES:.0f} times the history costs at most {growth:.1f} times as much")
    return growth <= MOST_GROWTH
