"""Merges small Parquet files, because a query pays for each file that it opens."""

from collections import defaultdict

import polars as pl

from stallscope_correlator.store.manifest import FOREVER, Part
from stallscope_correlator.store.schemas import RESULTS, ROLL_UPS, SCHEMAS
from stallscope_correlator.store.writer import Store

FILES_PER_MERGE = 12
LARGEST_MERGED_ROWS = 6_000_000
LARGEST_MERGED_CELLS = 240_000_000
MOST_MERGES = 4  # Five-second files become about a minute, 12 minutes, 2.4 hours and a day.
# The ledger is read at the two ends of a range. In blocks of time, the rest of a file is passed over.
BLOCKS = {"ledger": "1h", "ledger_hours": "1d"}


def compact(store: Store) -> None:
    while group := _next_group(store):
        table = group[0].table
        with store.change() as change:
            merged = pl.concat([change.take_part(part) for part in group], how="diagonal")
            change.add_part(table, merged.sort(_order(table, merged)), group[0].merges + 1, group[0].stage)


def _next_group(store: Store) -> list[Part]:
    """The oldest files of one table that have been through as many merges, if there are enough of them."""
    settled = max(store.manifest.states, default=0)
    parts = sorted(store.manifest.parts, key=lambda part: part.first)
    newest = {part.table: part.first for part in parts if part.table in ROLL_UPS}
    peers = defaultdict(list)
    for part in parts:
        provisional = part.last in (FOREVER, newest.get(part.table)) or (part.table in RESULTS and part.last > settled)
        largest = min(LARGEST_MERGED_ROWS, LARGEST_MERGED_CELLS // len(SCHEMAS[part.table]))
        if not provisional and part.merges < MOST_MERGES and part.rows * FILES_PER_MERGE <= largest:
            peers[part.table, part.merges, part.stage].append(part)
    return next((parts[:FILES_PER_MERGE] for parts in peers.values() if len(parts) >= FILES_PER_MERGE), [])


def _order(table: str, frame: pl.DataFrame) -> list[str | pl.Expr]:
    """One device's rows together and in order of time, which is what compresses."""
    labels = [name for name, dtype in SCHEMAS[table].items() if dtype == pl.String and name in frame.columns]
    if table in BLOCKS:
        return [pl.col("time").dt.truncate(BLOCKS[table]), *labels, "time"]
    return [*labels[: 1 if table in RESULTS else 2], next(name for name in frame.columns if name.endswith("time"))]
