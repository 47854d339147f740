"""How an exporter's metrics are mapped to the columns of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import polars as pl

from stallscope_correlator.inputs.prometheus.samples import Blanks

Frames = dict[str, pl.DataFrame]
"""Rows by table, with times in Unix seconds."""
Reading = Literal["level", "count", "flow", "time", "changed_at"]
"""A method of `Intervals`."""


class Metric(NamedTuple):
    column: str
    name: str
    factor: float = 1
    """To the column's unit."""
    read: Reading = "level"
    is_blank: Blanks | None = None
    """Which of its values stand for no reading."""
    series: pl.Expr | None = None
    """A condition on the labels."""


@dataclass(frozen=True)
class TableMapping:
    table: str
    metrics: Sequence[Metric]
    """Where several fill one column, the first that has a value wins, unless the column is in `summed`."""
    device: Mapping[str, pl.Expr] = field(default_factory=dict)
    """From a series' labels, the columns that tell the devices of a node apart. A null leaves the series out."""
    parts: tuple[str, ...] = ()
    """Labels that tell the parts of one device apart. Their values are added, unless the column is in `averaged`."""
    summed: tuple[str, ...] = ()
    averaged: tuple[str, ...] = ()
    derived: Mapping[str, pl.Expr] = field(default_factory=dict)
    """Columns that are worked out from the others."""


@dataclass(frozen=True)
class Exporter:
    name: str
    anchor: str
    """A pattern for metrics that each of its targets has, by which they are found."""
    tables: Sequence[TableMapping]
    labels: tuple[str, ...]
    """Those that it needs, apart from the ones that name a node."""
    matchers: str = ""
    """They leave out series that are not needed, so that the server does not send them."""
    short_name: Callable[[str], str] = str
    """A metric's name as `tables` has it."""
    finish: Callable[[Frames], Frames] = dict
    """Makes the stored tables from the mapped ones, if they differ."""
    jitter_s: int = 2
    """How much later than usual a sample may come."""

    @cached_property
    def names(self) -> set[str]:
        return {metric.name for table in self.tables for metric in table.metrics}
