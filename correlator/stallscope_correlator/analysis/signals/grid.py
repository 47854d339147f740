"""The values of one group of signals, as arrays by device and time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stallscope_correlator.analysis.signals.arrays import Floats, Ints, measured
from stallscope_correlator.analysis.signals.declaration import BLOCK_S, Signal


def key_of(*columns: str | pl.Expr) -> pl.Expr:
    """An integer in place of some names. It is the same within one process, and is never stored."""
    names = [pl.col(each) if isinstance(each, str) else each for each in columns]
    key = names[0].hash()
    for seed, name in enumerate(names[1:], start=1):
        key ^= name.hash(seed)
    return key.alias("key")


@dataclass(frozen=True)
class Chunk:
    """Rows that arrived together. Sums and counts can be merged with those of rows that come later."""

    devices: pl.DataFrame
    """Sorted by `key`."""
    first: int
    """Its first step: a second or a block, counted from 1970."""
    sums: Floats
    """By step, device and signal."""
    counts: NDArray[np.uint8]

    @cached_property
    def keys(self) -> int:
        """The same for chunks of the same devices."""
        return int(self.devices["key"].to_numpy().sum())

    @property
    def end(self) -> int:
        return self.first + len(self.sums)


def spread_chunk_of(rows: pl.DataFrame, labels: Sequence[str], names: Sequence[str], step_s: int) -> Chunk:
    """For rows that each stand for the `steps` steps that end with `t`, as scraped ones do."""
    first_rows, device = _numbered(rows["key"].to_numpy())
    last, steps, values = (
        rows["t"].to_numpy() // step_s,
        rows["steps"].to_numpy(),
        rows.select(names).to_numpy(order="c"),
    )
    first = int((last - steps).min()) + 1
    sums = np.full((int(last.max()) + 1 - first, len(first_rows), len(names)), np.nan, np.float32)
    for length in np.unique(steps):
        own = steps == length
        sums[last[own, None] - first - np.arange(length), device[own, None]] = values[own, None]
    known = measured(sums)
    sums[~known] = 0
    return Chunk(rows.select("key", *labels)[first_rows], first, sums, known.view(np.uint8))


def chunks_of(rows: pl.DataFrame, labels: Sequence[str], names: Sequence[str], step_s: int) -> Iterator[Chunk]:
    """`rows` has `key`, the second `t`, the labels and the values. A second that comes twice counts once."""
    if rows.is_empty():
        return
    keys, seconds, values = rows["key"].to_numpy(), rows["t"].to_numpy(), rows.select(names).to_numpy(order="c")
    devices = rows[["key", *labels]]
    for own in _compact_spans(keys, seconds):
        first_rows, device = _numbered(keys[own])
        step, second = np.divmod(seconds[own], step_s)
        first = int(step.min())
        row_at = np.full((step_s, int(step.max()) + 1 - first, len(first_rows)), -1)
        row_at[second, step - first, device] = own
        dense = values.take(row_at, axis=0)
        dense[row_at < 0] = np.nan
        known = measured(dense)
        np.copyto(dense, 0, where=~known)
        yield Chunk(devices[own[first_rows]], first, dense.sum(0), known.view(np.uint8).sum(0, dtype=np.uint8))


def _compact_spans(keys: NDArray[np.uint64], seconds: Ints) -> list[Ints]:
    """The rows of each chunk. One late node would stretch the arrays of all, so such rows are split by block."""
    in_order = np.sort(keys)
    devices = 1 + np.count_nonzero(in_order[1:] != in_order[:-1])
    if (np.ptp(seconds) + 1) * devices <= max(2 * len(keys), 2**16):
        return [np.arange(len(keys))]
    blocks = seconds // BLOCK_S
    by_block = np.argsort(blocks, kind="stable")
    return np.split(by_block, np.flatnonzero(np.diff(blocks[by_block])) + 1)


def _numbered(keys: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """The first row of each key, and each row's place among the keys. `return_index` would take a far slower sort."""
    distinct, place = np.unique(keys, return_inverse=True)
    first_rows = np.full(len(distinct), len(keys))
    np.minimum.at(first_rows, place, np.arange(len(keys)))
    return first_rows, place


@dataclass(frozen=True)
class Grid:
    devices: pl.DataFrame
    """Sorted by `key`."""
    names: list[str]
    values: Floats
    """By device, step and signal. One more device at the end is never measured, and stands for any that is missing."""

    def __getitem__(self, name: str) -> Floats:
        return self.values[..., self.names.index(name)]

    def of(self, devices: pl.DataFrame) -> "Grid":
        """A copy with one row for each of these devices, in their order. Its `rows_of` cannot be used."""
        return Grid(devices, self.names, self.take(self.rows_of(devices["key"].to_numpy())))

    def take(self, rows: Ints) -> Floats:
        """A copy of the values of some devices."""
        steps, devices = self.values.shape[1], len(self.values)
        by_step = self.values.swapaxes(0, 1).reshape(steps * devices, len(self.names))
        return by_step.take(rows[:, None] + devices * np.arange(steps), axis=0)

    def rows_of(self, keys: NDArray[Any]) -> Ints:
        """The row of each key, or the last row."""
        rows = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[rows] == keys, rows, len(self.devices))

    @cached_property
    def _keys(self) -> NDArray[np.uint64]:
        return np.append(self.devices["key"].to_numpy(), np.uint64(0))


def merged(chunks: Sequence[Chunk], no_devices: pl.DataFrame, signals: Mapping[str, Signal], steps: range) -> Grid:
    """The mean in each step."""
    names = list(signals)
    near = [chunk for chunk in chunks if chunk.first < steps.stop and chunk.end > steps.start]
    # Most chunks have the same devices.
    distinct = {chunk.keys: chunk.devices for chunk in near}
    devices = _all_of(list(distinct.values())) if distinct else no_devices
    keys = devices["key"].to_numpy()
    rows_for = {
        own: slice(len(keys)) if len(some) == len(keys) else np.searchsorted(keys, some["key"].to_numpy())
        for own, some in distinct.items()
    }
    # Time comes first while chunks are added, so that each is added to one stretch of memory.
    sums = np.zeros((len(steps), len(keys) + 1, len(names)), np.float32)
    counts = np.zeros(sums.shape, np.uint8)
    for chunk in near:
        first, end = max(chunk.first, steps.start), min(chunk.end, steps.stop)
        target = slice(first - steps.start, end - steps.start), rows_for[chunk.keys]
        own = slice(first - chunk.first, end - chunk.first)
        sums[target] += chunk.sums[own]
        counts[target] += chunk.counts[own]
    for place in (place for place, signal in enumerate(signals.values()) if signal.is_total):
        counts[..., place] = counts[..., place] > 0
    sums /= counts
    return Grid(devices, names, sums.swapaxes(0, 1))


def _all_of(some: list[pl.DataFrame]) -> pl.DataFrame:
    """Each device once, as the first list that has it names it."""
    if len(some) == 1:
        return some[0]
    first_rows, _ = _numbered(np.concatenate([each["key"].to_numpy() for each in some]))
    return some[0] if len(first_rows) == len(some[0]) else pl.concat(some)[first_rows]
