"""Arithmetic on arrays in which NaN means not measured. Time runs along the second axis."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stallscope_correlator.analysis.signals.declaration import BLOCK_S

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def measured(values: Floats) -> Mask:
    return np.asarray(values == values)


def otherwise(values: Floats, fallback: Floats | float) -> Floats:
    return np.where(values == values, values, fallback)


def by_block(seconds: NDArray[Any]) -> NDArray[Any]:
    """From an array by row and second, one by row, block and second within the block."""
    return seconds.reshape(len(seconds), seconds.shape[1] // BLOCK_S, BLOCK_S)


def in_any_second(mask: Mask) -> Mask:
    """By row and block."""
    return np.asarray(reduce(np.logical_or, np.moveaxis(by_block(mask), 2, 0)))  # `any` is slow along a short axis.


def mean_along(values: Floats, axis: int) -> Floats:
    known = measured(values)
    return np.asarray(np.where(known, values, 0).sum(axis) / known.sum(axis, dtype=values.dtype))


def delayed(values: Floats, steps: int) -> Floats:
    """Each value moves so many steps later, or earlier if that is negative."""
    moved, length = np.full_like(values, np.nan), values.shape[1]
    if abs(steps) < length:
        moved[:, max(steps, 0) : length + min(steps, 0)] = values[:, max(-steps, 0) : length - max(steps, 0)]
    return moved


def moving_mean(values: Floats, steps: range) -> Floats:
    """The mean of the values that lie so many steps back."""
    return mean_along(np.stack([delayed(values, step) for step in steps]), 0)


def moving_max(values: Floats, steps: int) -> Floats:
    """The highest of each value and so many before it."""
    highest = values.copy(order="K")
    for step in range(1, steps + 1):
        np.fmax(highest[:, step:], values[:, :-step], out=highest[:, step:])
    return highest


def in_short_gaps(present: Mask, longest: int) -> Mask:
    """Where a value is missing, but there are others not far apart on both sides."""
    gaps = np.zeros_like(present)
    for length in range(1, longest + 1):
        is_enclosed = present[:, : -length - 1] & present[:, length + 1 :]
        for step in range(1, length + 1):
            gaps[:, step : step - length - 1] |= is_enclosed
    return gaps & ~present


class Grouping:
    """Combines the rows of an array by group, such as devices by job. A group with no row gets NaN."""

    def __init__(self, group_of_row: Ints, groups: int) -> None:
        self.group_of_row = group_of_row
        self._groups = groups
        order = np.argsort(group_of_row, kind="stable")
        present, first, sizes = np.unique(group_of_row[order], return_index=True, return_counts=True)
        # Groups of one size form a regular array, which numpy reduces far faster than slices of any length.
        self._by_size = [
            (present[sizes == size], order[first[sizes == size] + np.arange(size)[:, None]])
            for size in np.unique(sizes)
        ]

    def max(self, values: Floats) -> Floats:
        return self._reduce(np.fmax, values, np.nan)

    def min(self, values: Floats) -> Floats:
        return self._reduce(np.fmin, values, np.nan)

    def sum(self, values: NDArray[Any]) -> Floats:
        """Of values that hold no NaN."""
        return self._reduce(np.add, values, 0)

    def mean(self, values: Floats) -> Floats:
        known = measured(values)
        return self.sum(np.where(known, values, 0)) / self.sum(known)

    def _reduce(self, operation: np.ufunc, values: NDArray[Any], empty: float) -> Floats:
        values = np.ascontiguousarray(values)
        combined = np.full((self._groups, *values.shape[1:]), empty, np.float32)
        for groups, rows in self._by_size:
            own = values.take(rows, axis=0)
            combined[groups] = own[0] if len(own) == 1 else operation.reduce(own, axis=0, dtype=np.float32)
        return combined
