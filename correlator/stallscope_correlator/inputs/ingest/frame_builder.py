"""Gathers one table's blocks from many batches into one frame."""

import logging
from itertools import chain, groupby
from operator import attrgetter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stallscope_collector import wire
from stallscope_collector.tables import TABLES
from stallscope_correlator.store.schemas import TELEMETRY, TIME

BLOCKS_IN_CACHE = 64
"""Rows are turned into columns for so many blocks at a time, which fit in the CPU's cache."""

log = logging.getLogger(__name__)


class FrameBuilder:
    def __init__(self, table: str) -> None:
        self._table = table
        self._labels = [name for name, column in TABLES[table].columns.items() if not column.limits]
        self._limits = {name: column.limits for name, column in TABLES[table].columns.items() if column.limits}
        self._nodes: list[str] = []
        self._blocks: list[wire.Block] = []

    def add(self, node: str, block: wire.Block) -> None:
        self._nodes.append(node)
        self._blocks.append(block)

    def frame(self) -> pl.DataFrame:
        times = [block.times for block in self._blocks]
        block_of_row = np.repeat(np.arange(len(times), dtype=np.uint32), list(map(len, times)))
        seconds = np.fromiter(chain.from_iterable(times), np.int64, len(block_of_row))
        columns = [
            pl.Series("time", seconds * 10**6).cast(TIME),
            pl.Series("node", self._nodes, pl.String).gather(block_of_row),
            *(self._texts(name, len(seconds)) for name in self._labels),
            *map(self._possible, self._limits, self._measures(len(seconds))),
        ]
        by_name = {column.name: column for column in columns}
        return pl.DataFrame([by_name[name] for name in TELEMETRY[self._table]])

    def _texts(self, name: str, rows: int) -> pl.Series:
        if not any(name in block.labels for block in self._blocks):
            return pl.Series(name, dtype=pl.String).clear(rows)
        texts: list[str | None] = []
        for block in self._blocks:
            texts += block.labels.get(name) or [None] * len(block.times)
        return pl.Series(name, texts, pl.String)

    def _measures(self, rows: int) -> NDArray[np.int64]:
        """All of the table's, column after column."""
        places = {name: place for place, name in enumerate(self._limits)}
        columns, first = np.full((len(places), rows), wire.NULL), 0
        for start in range(0, len(self._blocks), BLOCKS_IN_CACHE):
            for measures, alike in groupby(self._blocks[start : start + BLOCKS_IN_CACHE], attrgetter("measures")):
                blocks = list(alike)
                count = sum([len(block.times) for block in blocks])
                given = np.frombuffer(b"".join([block.cells for block in blocks]), "<i8").reshape(count, len(measures))
                columns[[places[name] for name in measures], first : first + count] = given.T
                first += count
        return columns

    def _possible(self, name: str, values: NDArray[np.int64]) -> pl.Series:
        """Agents drop impossible values themselves. This keeps a faulty one from overflowing everyone's sums."""
        column, limits = pl.Series(name, values), self._limits[name]
        impossible = (values < limits.start) | (values >= limits.stop)
        if not impossible.any():
            return column
        if dropped := np.count_nonzero(impossible & (values != wire.NULL)):
            log.warning("dropped %d impossible values of %s.%s", dropped, self._table, name)
        return column.set(pl.Series(impossible), None)
