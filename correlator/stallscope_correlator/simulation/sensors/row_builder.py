"""Turns arrays by second and device into table rows, and adds noise and missing samples."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.physics import Moment
from stallscope_correlator.simulation.plan import Plan

Frames = dict[str, pl.DataFrame]
Tables = Iterator[tuple[str, pl.DataFrame]]
SensorState = dict[str, Array]
Values = Array | float | str | list[str] | tuple[Sequence[str | None], Array]
"""One for all rows, one for each device, or one for each second and device; or texts, and an array that picks one."""

BATCH_S = 5
MISSING_IN_BATCHES = 0.3


class RowBuilder:
    def __init__(self, plan: Plan, history: Moment, random: np.random.Generator, state: SensorState) -> None:
        self.plan, self.cluster, self.placement, self.random = plan, plan.cluster, plan.placement, random
        self._history, self._state = history, state
        self.seconds = history["second"]
        self.nodes = np.arange(plan.cluster.nodes)
        self._names = pl.Series([*plan.cluster.names["node"], plan.cluster.management_host])
        self._ahead_s = np.append(np.rint(plan.clock_errors_s), 0).astype(int)
        self._arrived = self._arrivals()

    def __getitem__(self, quantity: str) -> Array:
        return self._history[quantity]

    def management(self, devices: int) -> Array:
        """The management host's index, once for each device that it polls."""
        return np.full(devices, self.cluster.nodes)

    def noisy(self, values: Array, spread: Array | float) -> Array:
        return np.asarray(values * np.maximum(1 + spread * self.noise(values), 0))

    def noise(self, like: Array) -> Array:
        return self.random.standard_normal(like.shape, dtype=np.float32)

    def random_events(self, like: Array, every_s: float) -> Array:
        return self.random.random(like.shape, dtype=np.float32) < 1 / every_s

    def sum_by(self, values: Array, part: Array, parts: int) -> Array:
        """Sums by second and part, given each column's part."""
        cells = np.arange(len(values))[:, None] * parts + part
        return np.bincount(cells.ravel(), values.ravel(), len(values) * parts).reshape(-1, parts)

    def previous(self, name: str, values: Array) -> Array:
        """The values of a second earlier."""
        before, self._state[name] = self._state.get(name, np.zeros_like(values[0])), values[-1]
        return np.vstack([before, values[:-1]])

    def total(self, name: str, increases: Array) -> Array:
        totals = increases.cumsum(axis=0) + self._state.get(name, 0)
        self._state[name] = totals[-1]
        return np.asarray(totals)

    def sum_since_poll(self, name: str, increases: Array, period_s: int) -> Array:
        """In each second with a poll, the sum since the previous poll. Other seconds are NaN."""
        totals, due = self.total(name, increases), self.due(period_s)
        marks = np.vstack([self._state.get(f"{name} read", np.zeros(totals.shape[1])), totals[due]])
        self._state[f"{name} read"] = marks[-1]
        sums = np.full(totals.shape, np.nan)
        sums[due] = np.diff(marks, axis=0)
        return sums

    def due(self, period_s: int) -> Array:
        return np.asarray((self.seconds - 1) % period_s == 0)

    def interval_ms(self, period_s: int) -> Array:
        return np.asarray(1000 * np.minimum(self.seconds, period_s)[:, None])

    @cached_property
    def workloads(self) -> tuple[list[str], Array]:
        """The names of the cgroups, and the index of each job's in each second."""
        ids, picks = np.unique(self.placement.ids(self["generation"]), return_inverse=True)
        return [f"/system.slice/slurmstepd.scope/job_{each}" for each in ids], picks.reshape(self["generation"].shape)

    def rows(self, node: Array, period_s: int = 1, where: Array | bool = True, /, **columns: Values) -> pl.DataFrame:
        """A row for each device and due second. `node` reports each device. A measure that is NaN is null."""
        kept = self.due(period_s)[:, None] & self._arrived[:, node] & where
        cells = np.flatnonzero(kept)
        second, device = np.divmod(cells, len(node))

        def picked(values: Array) -> Array:
            return values.take(device if values.ndim == 1 else cells if values.shape == kept.shape else second)

        def column(values: Values) -> pl.Series | pl.Expr:
            match values:
                case np.ndarray():
                    return _integers(picked(values))
                case list():
                    return pl.Series(values).gather(device)
                case tuple((texts, picks)):
                    return pl.Series(texts, dtype=pl.String).gather(picked(picks).astype(np.uint32))
                case str():
                    return pl.lit(values)
                case _:
                    return pl.lit(round(values), pl.Int64)

        time = self.plan.began + self.seconds[second] + self._ahead_s[node[device]]
        frame = pl.DataFrame({"time": time, "node": self._names.gather(node[device])})
        return frame.with_columns(**{name: column(values) for name, values in columns.items()})

    def _arrivals(self) -> Array:
        """Samples go missing one at a time, and in whole batches."""
        share, reporters = self.cluster.missing_share, len(self._names)
        batch = self.seconds // BATCH_S - self.seconds[0] // BATCH_S
        batches = self.random.random((batch[-1] + 1, reporters)) >= share * MISSING_IN_BATCHES
        return np.asarray(
            batches[batch] & (self.random.random((len(batch), reporters)) >= share * (1 - MISSING_IN_BATCHES))
        )


def _integers(values: Array) -> pl.Series:
    if values.dtype.kind != "f":
        return pl.Series(values.astype(np.int64))
    if np.isnan(values.sum()):
        return pl.Series(np.rint(values)).cast(pl.Int64, strict=False)
    return pl.Series(np.rint(values, out=values).astype(np.int64))
