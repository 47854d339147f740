"""Samples each second's true values as a scrape does: each target at its own phase, and now and then not at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.plan import Plan
from stallscope_correlator.simulation.sensors.row_builder import Frames

Kind = Literal["instant", "mean", "counter"]
STOCK_REFRESH_S = 30
FAILED_SCRAPES = 0.002


@dataclass(frozen=True)
class Site:
    scrape_s: int
    is_complete: bool = False
    """Whether it has all that the manual advises: every DCGM field, read once a scrape, job labels, and cAdvisor.

    Otherwise dcgm-exporter has its defaults. node_exporter always has its `mountstats` collector.
    """


class Family(NamedTuple):
    """The series of one metric."""

    name: str
    labels: pl.DataFrame
    time: Array
    value: Array
    """Both by series and scrape. NaN where a scrape had no sample."""

    def lines(self, since: float, until: float) -> Iterator[tuple[str, str]]:
        """The target, and a line of the text format with its time, for each sample after `since`."""
        wanted = (self.time > since) & (self.time <= until) & ~np.isnan(self.value)
        for labels, times, values, kept in zip(self.labels.to_dicts(), self.time, self.value, wanted, strict=True):
            series = ",".join(f'{name}="{text}"' for name, text in labels.items() if text)
            for time, value in zip(times[kept].tolist(), values[kept].tolist(), strict=True):
                yield labels["instance"], f"{self.name}{{{series}}} {value} {round(time * 1000)}\n"


class Scraper:
    def __init__(self, plan: Plan, frames: Frames, site: Site) -> None:
        self.plan, self.frames, self.site = plan, frames, site

    def target(self, port: int, rows: pl.DataFrame, refresh_s: int = 0, /, **labels: pl.Expr) -> "Target":
        """`refresh_s` is for an exporter that answers from a cache."""
        return Target(self, port, rows, refresh_s, labels)


class Target:
    """One table's rows, as one exporter on each node gives them."""

    def __init__(
        self, scraper: Scraper, port: int, rows: pl.DataFrame, refresh_s: int, labels: dict[str, pl.Expr]
    ) -> None:
        plan, period_s = scraper.plan, scraper.site.scrape_s
        self._rows, self._refresh_s, self._seconds = rows, refresh_s, plan.duration_s + 1
        named = rows.select("node", **labels).with_columns(pl.all().cast(pl.String))
        series = named.unique(maintain_order=True).with_row_index()
        self._series = named.join(series, named.columns, nulls_equal=True, maintain_order="left")["index"].to_numpy()
        self._second = (rows["time"].to_numpy() - plan.began).clip(0, plan.duration_s)
        self._labels = series.drop("index", "node").with_columns(instance=series["node"] + f":{port}")
        node = series["node"].replace_strict(plan.cluster.names["node"], range(plan.cluster.nodes)).to_numpy()
        random, nodes = plan.random(f"exporter {port}"), plan.cluster.nodes
        scrapes = random.uniform(1, period_s + 1, (nodes, 1)) + period_s * np.arange(plan.duration_s // period_s)
        has_failed = random.random(scrapes.shape) < FAILED_SCRAPES
        read = scrapes - (scrapes - random.uniform(0, refresh_s, (nodes, 1))) % refresh_s if refresh_s else scrapes
        self._time, self._is_lost = (plan.began + scrapes[node]).round(3), (has_failed | (read < 1 + refresh_s))[node]
        self._read = read[node].clip(0, plan.duration_s).astype(int)
        self._is_absent = np.isnan(self._at(self._by_second(pl.col("time"))))

    def family(self, name: str, value: pl.Expr, kind: Kind = "instant", /, **labels: str) -> Iterator[Family]:
        """Nothing, where no device has the value."""
        if not set(value.meta.root_names()) <= set(self._rows.columns):
            return
        true = self._by_second(value)
        totals = np.nancumsum(true, axis=1)
        match kind:
            case "instant":
                sampled = self._at(true)
            case "counter":
                sampled = np.where(np.isnan(true).all(1, keepdims=True), np.nan, self._at(totals))
            case "mean":
                seconds = (~np.isnan(true)).cumsum(1)
                count = self._at(seconds) - self._at(seconds, self._refresh_s)
                sampled = (self._at(totals) - self._at(totals, self._refresh_s)) / np.where(count, count, np.nan)
        sampled = np.where(self._is_lost | self._is_absent, np.nan, sampled.round(6))
        if not np.isnan(sampled).all():
            yield Family(
                name, self._labels.with_columns(**{k: pl.lit(v) for k, v in labels.items()}), self._time, sampled
            )

    def _by_second(self, value: pl.Expr) -> Array:
        values = np.full((len(self._labels), self._seconds), np.nan)
        values[self._series, self._second] = self._rows.select(value.cast(pl.Float64)).to_series().to_numpy()
        return values

    def _at(self, values: Array, earlier_s: int = 0) -> Array:
        return np.take_along_axis(values, (self._read - earlier_s).clip(0), 1)
