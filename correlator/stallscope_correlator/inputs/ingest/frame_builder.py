"""Gathers one table's blocks from many batches into one frame."""

import logging
from collections import defaultdict
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stallscope_collector import wire
from stallscope_collector.tables import TABLES
from stallscope_correlator.store.schemas import TELEMETRY, TIME

Item = TypeVar("Item")

log = logging.getLogger(__name__)


class _BlockGroup(NamedTuple):
    """Blocks with the same measures."""

    times: list[int]
    texts: dict[str, list[str | None]]
    cells: bytearray


class FrameBuilder:
    def __init__(self, table: str) -> None:
        self._table = table
        self._labels = [name for name, column in TABLES[table].columns.items() if not column.limits]
        self._limits = {name: column.limits for name, column in TABLES[table].columns.items() if column.limits}
        self._by_measures: dict[tuple[str, ...], _BlockGroup] = defaultdict(
            lambda: _BlockGroup([], defaultdict(list), bytearray())
        )

    def add(self, node: str, block: wire.Block) -> None:
        times, texts, cells = self._by_measures[tuple(block.measures)]
        times += block.times
        cells += block.cells
        texts["node"] += [node] * len(block.times)
        for name in self._labels:
            texts[name] += block.labels.get(name) or [None] * len(block.times)

    def frame(self) -> pl.DataFrame:
        groups = self._by_measures.values()
        columns = [(pl.Series("time", _joined([each.times for each in groups]), pl.Int64) * 10**6).cast(TIME)]
        for name in ("node", *self._labels):
            columns.append(pl.Series(name, _joined([each.texts[name] for each in groups]), pl.String))
        return pl.DataFrame([*columns, *map(self._possible, self._limits, self._measures(len(columns[0])))]).select(
            *TELEMETRY[self._table]
        )

    def _measures(self, rows: int) -> NDArray[np.int64]:
        """All of the table's, column after column."""
        places = {name: place for place, name in enumerate(self._limits)}
        columns, first = np.full((len(places), rows), wire.NULL), 0
        for measures, (times, _, cells) in self._by_measures.items():
            given = np.frombuffer(cells, "<i8").reshape(len(times), len(measures))
            columns[[places[name] for name in measures], first : first + len(times)] = given.T
            first += len(times)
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


def _joined(lists: list[list[Item]]) -> list[Item]:
    return lists[0] if len(lists) == 1 else [item for each in lists for item in each]
