"""Some hours of series, with one value for each minute.

Every query names its window. A bare selector would repeat a series' last value for five minutes after it has gone.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from stallscope_collector.clock import MINUTE
from stallscope_collector.errors import UserError
from stallscope_collector.schema import LARGEST_MEASURE
from stallscope_collector.tables import TABLES
from stallscope_correlator.inputs.importing.prometheus.client import PrometheusClient, TooMuchError

Values = NDArray[np.float64]
"""NaN where there is none."""
Labels = Mapping[str, str]


class Series(NamedTuple):
    labels: Labels
    values: Values


class _Points(msgspec.Struct):
    metric: dict[str, str]
    values: msgspec.Raw


class _Matrix(msgspec.Struct):
    result: list[_Points]


@dataclass(frozen=True)
class SeriesPage:
    server: PrometheusClient
    selector: str
    """Label matchers, without braces."""
    window_s: int
    since: int
    until: int

    @cached_property
    def minutes(self) -> NDArray[np.int64]:
        return np.arange(self.since, self.until, MINUTE)

    def metrics(self, pattern: str) -> list[str]:
        span = {"start": self.since - self.window_s, "end": self.until}
        match = {"match[]": f'{{__name__=~"{pattern}",{self.selector}}}'}
        return self.server.ask("label/__name__/values", span | match, list[str])

    def levels(self, metric: str, how: str = "avg") -> Iterator[Series]:
        return self._between(f"{how}_over_time({self._range(metric, self.window_s)})", self.since, self.until)

    def increases(self, metric: str, ceiling: int | None = None) -> Iterator[Series]:
        """The server allows for resets, and needs two samples. A counter that sticks at its ceiling says nothing."""
        samples = self._range(metric, 2 * self.window_s)
        stuck = f" unless max_over_time({samples}) == {ceiling}" if ceiling else ""
        return self._between(f"rate({samples}) * {MINUTE}{stuck}", self.since, self.until)

    def _range(self, metric: str, seconds: int) -> str:
        return f"{metric}{{{self.selector}}}[{seconds}s]"

    def _between(self, query: str, since: int, until: int) -> Iterator[Series]:
        """A range that is too much for the server is halved, so a series may come in pieces."""
        asked = {"query": query, "start": since + MINUTE, "end": until, "step": MINUTE}
        try:
            matrix = self.server.ask("query_range", asked, _Matrix)
        except TooMuchError as error:
            if until - since <= MINUTE:
                raise UserError(f"{error}, even for one minute. Import fewer nodes at a time with --selector") from None
            middle = (since + until) // 2 // MINUTE * MINUTE
            yield from self._between(query, since, middle)
            yield from self._between(query, middle, until)
        else:
            yield from (Series(each.metric, self._placed(each.values)) for each in matrix.result)

    def _placed(self, points: msgspec.Raw) -> Values:
        """Points are `[[END, "VALUE"], ...]`. There are hundreds of millions, so none becomes a Python object."""
        try:
            ends, values = np.fromstring(bytes(points).translate(None, b'[]"'), sep=",").reshape(-1, 2).T
        except ValueError:
            raise UserError(f"{self.server.url} sent a series that is not pairs of a time and a number") from None
        placed, inside = np.full(len(self.minutes), np.nan), (ends >= self.since + MINUTE) & (ends <= self.until)
        placed[(ends[inside] - self.since).astype(int) // MINUTE - 1] = values[inside]
        return placed


class Grid:
    """One table's minutes, by device and column."""

    def __init__(self, table: str, page: SeriesPage, *identity: str) -> None:
        self.table = table
        self.impossible = 0
        self._minutes = page.minutes
        self._identity = ("node", *identity)
        self._devices: dict[tuple[object, ...], dict[str, Values]] = {}

    def put(self, device: tuple[object, ...], column: str, values: Values) -> None:
        """Replicas, jobs and MIG instances each repeat a device's series, and it counts once."""
        limits = TABLES[self.table].columns[column].limits or range(LARGEST_MEASURE)
        possible = (values >= limits[0]) & (values <= limits[-1])
        self.impossible += int(np.count_nonzero(~possible & ~np.isnan(values) & (values != 0)))
        columns = self._devices.setdefault(device, {})
        columns[column] = np.fmax(np.where(possible, values, np.nan), columns.get(column, np.nan))

    def rows(self) -> pl.DataFrame:
        """A minute in which nothing was read has no row."""
        if not self._devices:
            return pl.DataFrame(schema={"time": pl.Int64(), "node": pl.String()})
        absent, devices = np.full(len(self._minutes), np.nan), self._devices.values()
        names = sorted({name for columns in devices for name in columns})
        values = {name: np.concatenate([columns.get(name, absent) for columns in devices]) for name in names}
        slots = pl.DataFrame(list(self._devices), self._identity, orient="row", infer_schema_length=None).join(
            pl.DataFrame({"time": self._minutes}), how="cross", maintain_order="left_right"
        )
        rows = slots.hstack(pl.DataFrame(values, nan_to_null=True))
        return rows.filter(pl.any_horizontal(pl.col(names).is_not_null()))
