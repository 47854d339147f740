"""Applies an exporter's mapping to its samples, which gives a row for each device and interval."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from polars import col

from stallscope_collector.tables import TABLES
from stallscope_correlator.inputs.prometheus.exporters.declaration import Exporter, Frames, Metric, TableMapping
from stallscope_correlator.inputs.prometheus.samples import NAME, Floats, Intervals, Ints, Samples, Values


@dataclass
class Mapper:
    exporter: Exporter
    samples: Samples
    """Its series have `node`, and the short names of their metrics."""
    edges: Ints
    """The first interval gives no rows. It only shows what has changed since."""
    impossible: Counter[str] = field(default_factory=Counter)
    """By node: values that no device can have, and that were dropped."""

    def frames(self) -> Frames:
        by_name = self.samples.series.with_row_index("series").partition_by(NAME, as_dict=True)
        mapped = {table.table: self._rows(table, by_name) for table in self.exporter.tables}
        finished = {table: rows for table, rows in self.exporter.finish(mapped).items() if len(rows)}
        return {
            table: self._stored(table, rows.filter(col("time") > self.edges[1])) for table, rows in finished.items()
        }

    def _rows(self, table: TableMapping, by_name: dict[tuple[object, ...], pl.DataFrame]) -> pl.DataFrame:
        names = dict.fromkeys((metric.name,) for metric in table.metrics)
        none = self.samples.series.clear().with_row_index("series")
        series = pl.concat([none, *(by_name[name] for name in names if name in by_name)])
        identity = series.select("node", **table.device)
        series = series.with_columns(device_row=_numbered(identity), part=_numbered(series.select(NAME, *table.parts)))
        series = series.filter(identity.select(pl.all_horizontal(pl.all().is_not_null())).to_series())
        devices = identity.unique(maintain_order=True)
        shape, own = (len(devices), len(self.edges) - 1), series.partition_by(NAME, as_dict=True)
        columns = {metric.column: np.full(shape, np.nan) for metric in table.metrics}
        for metric in (metric for metric in table.metrics if (metric.name,) in own):
            chosen = own[metric.name,] if metric.series is None else own[metric.name,].filter(metric.series)
            rows, values = self._of_devices(metric, chosen, is_mean=metric.column in table.averaged)
            so_far = columns[metric.column][rows]
            columns[metric.column][rows] = (_sum if metric.column in table.summed else _first)(so_far, values)
        device, interval = np.nonzero(~np.all([np.isnan(values) for values in columns.values()], axis=0))
        measures = pl.DataFrame({name: values[device, interval] for name, values in columns.items()}, nan_to_null=True)
        times = {"time": self.edges[1:][interval], "interval_ms": np.diff(self.edges)[interval] * 1000}
        return devices[device].hstack(measures).hstack(pl.DataFrame(times)).with_columns(**table.derived)

    def _of_devices(self, metric: Metric, series: pl.DataFrame, *, is_mean: bool) -> tuple[Ints, Floats]:
        """The rows of the devices that have the metric, and their values by interval."""
        places, device, part = (series[name].cast(pl.Int64).to_numpy() for name in ("series", "device_row", "part"))
        intervals = Intervals(self.samples, places, self.edges, self.exporter.jitter_s, metric.is_blank)
        found: Values = getattr(intervals, metric.read)()
        # Replicas of a server, and a change of labels, each repeat a series. The newest sample counts, once.
        both = np.stack([found.value, np.where(np.isnan(found.value), -1, found.time_ms)], axis=1)
        keys, newest = _reduced(device << 32 | part, both, lambda old, new: np.where(new[:, 1:] > old[:, 1:], new, old))
        values = newest[:, 0] * metric.factor
        rows, sums = _reduced(keys >> 32, values, _sum)
        if is_mean:
            sums /= np.maximum(_reduced(keys >> 32, 1.0 * ~np.isnan(values), np.add)[1], 1)
        return rows, sums

    def _stored(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Only the table's own columns, as whole numbers. An impossible value is dropped, not clamped."""
        columns = {name: column.limits for name, column in TABLES[table].columns.items() if name in rows.columns}
        numbers = {name: col(name).cast(pl.Float64).round() for name, limits in columns.items() if limits}
        fits = {name: numbers[name].is_between(limits[0], limits[-1]) for name, limits in columns.items() if limits}
        # A sensor that is not there reads 0.
        wrong = pl.sum_horizontal(~fits[name] & (numbers[name] != 0) for name in fits)
        self.impossible += Counter(dict(rows.group_by("node").agg(wrong.sum()).iter_rows()))
        return rows.select(
            "time",
            "node",
            *(pl.when(fits[name]).then(numbers[name]).cast(pl.Int64).alias(name) for name in fits),
            *(col(name).cast(pl.String).replace("", None) for name in columns if name not in fits),
        )


def _numbered(rows: pl.DataFrame) -> pl.Series:
    """Equal rows get equal numbers, in the order in which they first come."""
    distinct = rows.unique(maintain_order=True).with_row_index("number")
    return rows.join(distinct, rows.columns, "left", nulls_equal=True, maintain_order="left")["number"]


def _reduced(keys: Ints, values: Floats, combine: Callable[[Floats, Floats], Floats]) -> tuple[Ints, Floats]:
    """Each distinct key, and its rows combined. Few rows share a key, so it loops over their places among those."""
    order = np.argsort(keys, kind="stable")
    distinct, first, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    combined = values[order[first]]
    for place in range(1, sizes.max(initial=0)):
        more = sizes > place
        combined[more] = combine(combined[more], values[order[first[more] + place]])
    return distinct, combined


def _first(old: Floats, new: Floats) -> Floats:
    return np.where(np.isnan(old), new, old)


def _sum(old: Floats, new: Floats) -> Floats:
    return np.where(np.isnan(old), new, old + np.nan_to_num(new))
