"""How a signal is declared: which table it comes from, how it is computed, and how a job's devices are combined."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import polars as pl

BLOCK_S = 5
"""Agents send five seconds at a time. Several readings also even out what each caught of a training step."""


class Signal(NamedTuple):
    value: pl.Expr
    """Its value in one row. A block has the mean of its rows."""
    label: str = ""
    """How it is shown as evidence: words, a colon, and a format such as `{:.0%}`."""
    combine: Literal["max", "min", "mean"] = "max"
    """A job is as slow as its worst device, so most signals take the highest."""
    per: tuple[str, float] | None = None
    """Another signal, by whose mean over the block this one is divided, and the least that is taken for that mean."""
    is_total: bool = False
    """Whether a block has the sum of its rows instead."""


@dataclass(frozen=True, eq=False)
class SignalGroup:
    """Signals that come from the same rows."""

    table: str
    device: tuple[str, ...]
    """The columns that tell one device from another."""
    owner: Literal["gpu", "workload", "node", "mount"]
    """What ties a device to a job."""
    signals: Mapping[str, Signal]
    rows: pl.Expr = field(default_factory=lambda: pl.lit(True))
    """Which rows count."""
    valid_s: int = 0
    """For rare rows: how long after its block a value still counts. The highest wins."""
    belongs: pl.Expr = field(default_factory=lambda: pl.lit(True))
    """A further condition on a device and the job's `workload`."""


def per_second(column: str | pl.Expr) -> pl.Expr:
    increase = pl.col(column) if isinstance(column, str) else column
    return pl.when(pl.col("interval_ms") > 0).then(increase * 1000 / pl.col("interval_ms"))


def time_share(milliseconds: str | pl.Expr) -> pl.Expr:
    return per_second(milliseconds) / 1000


def mib_per_second(kib: str | pl.Expr) -> pl.Expr:
    return per_second(kib) / 1024
