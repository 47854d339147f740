"""The values of one group of signals, as arrays by device and time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stallscope_correlator.analysis.signals.arrays import Floats, Ints, measured
from stallscope_correlator.analysis.signals.declaration import Signal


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
    counts: NDArray[np.uint8]

    @cached_property
    def keys(self) -> int:
        """The same for chunks of the same devices."""
        return int(self.devices["key"].to_numpy().sum())

    @property
    def end(self) -> int:
        return self.first + int(self.sums.shape[1])


def spread_chunk_of(rows: pl.DataFrame, labels: Sequence[str], names: Sequence[str], step_s: int) -> Chunk:
    """For rows that each stand for the `steps` steps that end with `t`, as scraped ones do."""
    _, first_rows, device = np.unique(rows["key"].to_numpy(), return_index=True, return_inverse=True)
    last, steps, values = (
        rows["t"].to_numpy() // step_s,
        rows["steps"].to_numpy(),
        rows.select(names).to_numpy(order="c"),
    )
    first = int((last - steps).min()) + 1
    sums = np.full((len(first_rows), int(last.max()) + 1 - first, len(names)), np.nan, np.float32)
    for length in np.unique(steps):
        own = steps == length
        sums[device[own, None], last[own, None] - first - np.arange(length)] = values[own, None]
    known = measured(sums)
    sums[~known] = 0
    return Chunk(rows.select("key", *labels)[first_rows], first, sums, known.view(np.uint8))


def chunk_of(rows: pl.DataFrame, labels: Sequence[str], names: Sequence[str], step_s: int) -> Chunk:
    """`rows` has `key`, the second `t`, the labels and the values. A second that comes twice counts once."""
    _, first_rows, device = np.unique(rows["key"].to_numpy(), return_index=True, return_inverse=True)
    seconds = rows["t"].to_numpy()
    first, steps = int(seconds.min()) // step_s, int(seconds.max()) // step_s - int(seconds.min()) // step_s + 1
    dense = np.full((step_s, len(first_rows), steps, len(names)), np.nan, np.float32)
    dense[seconds % step_s, device, seconds // step_s - first] = rows.select(names).to_numpy(order="c")
    known = measured(dense)
    dense[~known] = 0
    return Chunk(rows.select("key", *labels)[first_rows], first, dense.sum(0), known.sum(0, dtype=np.uint8))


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
        return Grid(devices, self.names, self.values[self.rows_of(devices["key"].to_numpy())])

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
    every = pl.concat([no_devices, *distinct.values()])
    keys, first_rows = np.unique(every["key"].to_numpy(), return_index=True)
    devices = every[first_rows]
    rows_for = {
        own: slice(len(keys)) if len(some) == len(keys) else np.searchsorted(keys, some["key"].to_numpy())
        for own, some in distinct.items()
    }
    sums = np.zeros((len(keys) + 1, len(steps), len(names)), np.float32)
    counts = np.zeros(sums.shape, np.uint8)
    for chunk in near:
        first, end = max(chunk.first, steps.start), min(chunk.end, steps.stop)
        rows = rows_for[chunk.keys]
        target, own = slice(first - steps.start, end - steps.start), slice(first - chunk.first, end - chunk.first)
        sums[rows, target] += chunk.sums[:, own]
        counts[rows, target] += chunk.counts[:, own]
    for place in (place for place, signal in enumerate(signals.values()) if signal.is_total):
        counts[..., place] = counts[..., place] > 0
    sums /= counts
    return Grid(devices, names, sums)
