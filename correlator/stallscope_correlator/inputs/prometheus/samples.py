"""Raw samples of many series as arrays, and their values at the ends of equal intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Blanks = Callable[[Floats], NDArray[np.bool_]]
NAME = "__name__"
_MS_OF_ONE_SERIES = 2**42
"""More milliseconds than have passed since 1970, so that one sorted key holds both the series and the time."""


@dataclass(frozen=True)
class Samples:
    series: pl.DataFrame
    """The labels of each. One that a series lacks is empty, as in PromQL."""
    index: Ints
    """The series of each sample. The samples are sorted by it, and then by time."""
    time_ms: Ints
    value: Floats

    @staticmethod
    def joined(some: Sequence["Samples"]) -> "Samples":
        offsets = np.cumsum([0, *(len(each.series) for each in some)])
        return Samples(
            pl.concat([each.series for each in some]),
            np.concatenate([each.index + offset for each, offset in zip(some, offsets, strict=False)]),
            np.concatenate([each.time_ms for each in some]),
            np.concatenate([each.value for each in some]),
        )

    @cached_property
    def period_ms(self) -> Floats:
        """The usual time between two samples of each series. NaN for one that has a single sample."""
        gaps = pl.DataFrame({"index": self.index[1:], "gap": np.diff(self.time_ms)}).filter(np.diff(self.index) == 0)
        usual = gaps.set_sorted("index").group_by("index").agg(pl.col("gap").quantile(0.5, "lower"))
        periods = np.full(len(self.series), np.nan)
        periods[usual["index"].to_numpy()] = usual["gap"].to_numpy()
        return periods

    @cached_property
    def run_starts(self) -> Ints:
        """For each sample, the place of the first in its run of equal values."""
        is_new = (np.diff(self.value, prepend=np.nan) != 0) | (np.diff(self.index, prepend=-1) != 0)
        return np.maximum.accumulate(np.where(is_new, np.arange(len(is_new)), 0))

    def newest_by(self, series: Ints, time_ms: Ints) -> Ints:
        """By series and time: the place of the last sample up to then, or -1."""
        places = np.searchsorted(self._keys, series[:, None] * _MS_OF_ONE_SERIES + time_ms, "right") - 1
        return np.where((places >= 0) & (self.index[places] == series[:, None]), places, -1)

    @cached_property
    def _keys(self) -> Ints:
        return self.index * _MS_OF_ONE_SERIES + self.time_ms


class Values(NamedTuple):
    """By series and interval."""

    value: Floats
    """NaN where there is none."""
    time_ms: Ints
    """Of the sample that it comes from."""


class Intervals:
    """Reads some series in the intervals between `edges`. A value depends on no sample after its interval."""

    def __init__(self, samples: Samples, series: Ints, edges: Ints, jitter_s: int, is_blank: Blanks | None) -> None:
        self._samples, self._length_ms = samples, np.diff(edges) * 1000
        places = samples.newest_by(series, edges * 1000)
        self._before, self._last = places[:, :-1], places[:, 1:]
        self._time_ms = samples.time_ms[self._last]
        # A sample counts until the next one is due. So a series that has ended, or a scrape that failed, is a gap.
        due_ms = np.fmax(samples.period_ms[series, None], self._length_ms) + 1000 * jitter_s
        self._is_current = (self._last >= 0) & (edges[1:] * 1000 - self._time_ms < due_ms)
        self._is_blank = is_blank or np.isnan

    def level(self) -> Values:
        return self._where(True, self._value(self._last))

    def time(self) -> Values:
        return self._where(True, self._time_ms.astype(float))

    def count(self) -> Values:
        """For rare events: how far a counter rose. A fall is a reset, and says nothing."""
        rise = self._value(self._last) - self._value(self._before)
        return self._where((self._before >= 0) & (rise >= 0), rise)

    def flow(self) -> Values:
        """For traffic and time: the rise at a counter's latest rate, also in an interval between two samples."""
        samples, last = self._samples, self._last
        first = np.where((self._before >= 0) & (self._before < last), self._before, last - 1)
        rise, elapsed_ms = self._value(last) - self._value(first), self._time_ms - samples.time_ms[first]
        is_known = (first >= 0) & (samples.index[first] == samples.index[last]) & (rise >= 0) & (elapsed_ms > 0)
        return self._where(is_known, rise * self._length_ms / np.maximum(elapsed_ms, 1))

    def changed_at(self) -> Values:
        """The time in milliseconds of the first sample that had the current value."""
        return self._where(True, self._samples.time_ms[self._samples.run_starts[self._last]].astype(float))

    def _value(self, places: Ints) -> Floats:
        values = self._samples.value[places]
        return np.where(self._is_blank(values) | np.isinf(values), np.nan, values)

    def _where(self, is_known: NDArray[np.bool_] | bool, values: Floats) -> Values:
        return Values(np.where(self._is_current & is_known, values, np.nan), self._time_ms)
