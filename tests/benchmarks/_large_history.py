"""The telemetry of `_large_store`: copies of one simulated minute, in files as compaction would leave them."""

import os
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from stallscope_correlator.store import compaction
from stallscope_correlator.store.housekeeping import aggregates, last_seen
from stallscope_correlator.store.roll_up_columns import SUMMARISED, summaries
from stallscope_correlator.store.schemas import SCHEMAS, conform
from tests.benchmarks._large_accounts import DAY, HOUR, MINUTE, YEAR

RAW_KEPT_S = 14 * DAY
NOISE = 0.01


class Depth(NamedTuple):
    """How far back each resolution has real rows, in seconds."""

    raw: int
    minutes: int
    hours: int


SHALLOW, DEEP = Depth(MINUTE, 2 * HOUR, 2 * HOUR), Depth(HOUR + MINUTE, DAY + HOUR, 31 * DAY)
FORECAST_TABLES, FORECAST_S = ("mount", "node_power", "circuit"), 92 * DAY


def write(change, table, rows, until, read):
    """`read` has the words of the queries to be timed. Only the tables and columns among them are made realistic."""
    depth = DEEP if f"{table}_over" in read else SHALLOW
    if depth == DEEP and table in FORECAST_TABLES:
        depth = depth._replace(hours=FORECAST_S)
    raw = conform(table, rows.with_columns(pl.col("time") + until - MINUTE))
    if table not in SUMMARISED:
        _write_copies(change, table, raw, MINUTE, MINUTE, RAW_KEPT_S, ())
        return
    last_seen.note(change, table, raw.lazy().with_columns(first_time=pl.col("time") - pl.duration(days=365)))
    minute = aggregates.by_minute(table, aggregates.as_samples(table, raw.lazy()))
    hour = aggregates.by_hour(table, _copies(minute, MINUTE, 0, 60).with_columns(time=minute["time"][0]).lazy())
    noisy = [each.name for each in summaries(table) if each.name in read and each.rule in ("mean", "sum")]
    noisy = [name for name in noisy if name != "interval_ms" and minute[name].n_unique() > 2]
    _write_copies(change, table, raw, MINUTE, depth.raw, RAW_KEPT_S, ())
    _write_copies(change, f"{table}_minutes", minute, MINUTE, depth.minutes, YEAR, noisy)
    _write_copies(change, f"{table}_hours", hour, HOUR, depth.hours, YEAR, noisy)


def _write_copies(change, table, rows, each_s, real_s, kept_s, noisy):
    """Going back in time, files are ever larger, as they are halfway between two merges."""
    stage = "new" if table.endswith(("_minutes", "_hours")) else "rolled_up"
    sizes, done = _file_sizes(table, len(rows)), 0
    for size in [size for size in sizes[:-1] for _ in range(6)] + [sizes[-1]] * (real_s // each_s):
        if (size := min(size, real_s // each_s - done)) == 0:
            break
        copies = _copies(rows, each_s, done, done + size)
        change.add_rows(table, _with_noise(copies, noisy), compaction.MOST_MERGES, stage)
        done += size
    _list_older_files(change, change.manifest.loose[-1], len(rows) * sizes[-1], each_s * sizes[-1], kept_s)


def _file_sizes(table, rows_each):
    """How many copies a file holds after each merge."""
    largest = min(compaction.LARGEST_MERGED_ROWS, compaction.LARGEST_MERGED_CELLS // len(SCHEMAS[table]))
    sizes = [1]
    while len(sizes) < compaction.MOST_MERGES and sizes[-1] * rows_each * compaction.FEWEST_PER_MERGE <= largest:
        sizes.append(sizes[-1] * min(compaction.FILES_PER_MERGE, largest // max(sizes[-1] * rows_each, 1)))
    return sizes


def _copies(rows, each_s, first_ago, last_ago):
    """Sorted by device, and then by time."""
    labels = [name for name, dtype in rows.schema.items() if dtype == pl.String][:2]
    rows = rows.sort(*labels, "time").with_columns(series=pl.struct(labels).rle_id())
    ago = np.repeat(np.arange(first_ago, last_ago)[::-1], len(rows))
    order = np.argsort(np.tile(rows["series"].to_numpy(), last_ago - first_ago), kind="stable")
    earlier = pl.col("time") - pl.duration(seconds=pl.Series(ago[order] * each_s))
    return rows.drop("series")[order % len(rows)].with_columns(earlier)


def _with_noise(rows, names):
    """Exact copies would compress, and so be read, far better than real rows."""
    factors = pl.Series(np.random.default_rng(0).uniform(1 - NOISE, 1, len(rows)))
    return rows.with_columns((pl.col(name) * factors).cast(rows.schema[name]) for name in names)


def _list_older_files(change, file, rows, span_s, kept_s):
    """As many files as retention would keep. They are links to this one, so a query that opens them reads as much."""
    for first in range(file.first - kept_s, file.first - span_s, span_s):
        path = f"tables/{file.table}/{first}-older.parquet"
        os.link(change.folder / file.path, change.folder / path)
        older = {"first": first, "last": first + span_s - 1, "rows": max(rows, file.rows + 1)}
        change.manifest.files.append(msgspec.structs.replace(file, path=path, **older))
