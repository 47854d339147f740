"""Merges small Parquet files, because a query pays for each file that it opens."""

from bisect import bisect
from collections import defaultdict
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.manifest import FOREVER, Manifest
from stallscope_correlator.store.schemas import RESULTS, ROLL_UPS, SCHEMAS
from stallscope_correlator.store.writer import Change, Store

FILES_PER_MERGE, FEWEST_PER_MERGE = 12, 3
LARGEST_MERGED_ROWS = 1_200_000
LARGEST_MERGED_CELLS = 50_000_000
"""A merge holds its result in memory, so these bound that. Only the first merge of a minute may be larger."""
MOST_WIDE_CELLS = 5_000_000
"""With more cells than this, integers take only the bytes that they need."""
ROWS_PER_CHANGE = 1_000_000
MOST_MERGES = 4  # Five-second files become about a minute, 12 minutes, 2.4 hours and a day.
# Queries read the ledger only at the two ends of a range. Sorting it in blocks of time lets them skip the rest.
BLOCKS = {"ledger": "1h", "ledger_hours": "1d"}


def compact(store: Store) -> None:
    """Small merges are published together, because a busy writer lets in only one change between two cycles."""
    while _next_group(store.manifest):
        with store.change() as change:
            rows = 0
            while rows < ROWS_PER_CHANGE and (group := _next_group(change.manifest)):
                change.add_rows(group[0].table, merged(change, group), group[0].merges + 1, group[0].stage)
                rows += sum(file.rows for file in group)


def is_full(file: DataFile) -> bool:
    """Whether it will never be merged again."""
    return file.merges >= MOST_MERGES or file.rows * FEWEST_PER_MERGE > _most_rows(file.table)


def is_provisional(file: DataFile, final_until: int) -> bool:
    """Whether it holds results that the analysis will replace."""
    return file.table in RESULTS and file.last > final_until


def _most_rows(table: str) -> int:
    return min(LARGEST_MERGED_ROWS, LARGEST_MERGED_CELLS // len(SCHEMAS[table]))


def _next_group(manifest: Manifest) -> list[DataFile]:
    """The oldest files of one table that have been through as many merges, if there are enough to fill another."""
    final_until = manifest.final_until
    files = sorted(manifest.loose, key=lambda file: file.first)
    newest = {file.table: file.first for file in files if file.table in ROLL_UPS}
    peers = defaultdict(list)
    for file in files:
        will_change = file.last in (FOREVER, newest.get(file.table)) or is_provisional(file, final_until)
        if not will_change and not is_full(file):
            peers[file.table, file.merges, file.stage].append(file)
    for alike in peers.values():
        fitting = bisect(list(accumulate(file.rows for file in alike[:FILES_PER_MERGE])), _most_rows(alike[0].table))
        if fitting == FILES_PER_MERGE or fitting < len(alike):
            return alike[:fitting]
    return []


def merged(change: Change, group: list[DataFile]) -> pl.DataFrame:
    """Remove some files of a table, and return their rows in the order in which they are best stored."""
    rows = pl.concat(taken(change, group), how="diagonal_relaxed")
    # A column at a time, so that the unsorted rows are never all in memory beside the sorted.
    order = pl.Series(_order(group[0].table, rows)).cast(pl.UInt32)
    return pl.DataFrame([rows.drop_in_place(name).rechunk().gather(order) for name in rows.columns])


def taken(change: Change, files: list[DataFile]) -> list[pl.DataFrame]:
    """Remove some files of a table, and return the rows of each. Integers may be narrower than the table's."""
    is_large = sum(file.rows * len(SCHEMAS[file.table]) for file in files) > MOST_WIDE_CELLS
    return [_narrowed(rows) if is_large else rows for rows in map(change.take_rows, files)]


def _narrowed(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([column.shrink_dtype() if column.dtype == pl.Int64 else column for column in rows])


def _order(table: str, frame: pl.DataFrame) -> NDArray[np.intp]:
    """One device's rows together and in order of time, which is what compresses."""
    labels = [name for name, dtype in SCHEMAS[table].items() if dtype == pl.String and name in frame.columns]
    time = frame[next(name for name in frame.columns if name.endswith("time"))]
    if table in BLOCKS:
        columns = [time.dt.truncate(BLOCKS[table]), *frame[labels], time]
    else:
        columns = [*(frame[name] for name in labels[: 1 if table in RESULTS else 2]), time]
    # One number sorts several times faster than several columns.
    key = np.zeros(len(frame), np.int64)
    for ranks in map(_ranks, columns):
        if (int(key.max()) + 1) * (count := int(ranks.max()) + 1) >= 2**63:
            key = np.unique(key, return_inverse=True)[1]
        key = key * count + ranks
    return np.argsort(key)


def _ranks(column: pl.Series) -> NDArray[np.int64]:
    """Small numbers that sort as the texts or times do. A null comes first."""
    if column.dtype == pl.String:
        numbers = column.cast(pl.Enum(column.unique().drop_nulls().sort())).to_physical().cast(pl.Int64)
    else:
        numbers = (seconds := column.dt.epoch("s")) - (seconds.min() or 0)
    return (numbers + 1).fill_null(0).to_numpy()
