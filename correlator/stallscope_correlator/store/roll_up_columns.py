"""Derives the columns of each roll-up from those of its raw table."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

import polars as pl

from stallscope_collector.schema import Column
from stallscope_collector.tables import TABLES

SUMMARISED = tuple(table for table in TABLES if table != "event")
"""Events are rare, and are kept as they are."""
MINUTE_MS = 60_000
EXACT_IN_FLOAT32 = 2**24

Rule = Literal["identity", "worst", "mean", "min", "max", "sum", "peak_rate", "any_bit"]


class RollUpColumn(NamedTuple):
    name: str
    source: str
    """The raw column that it sums up."""
    rule: Rule
    dtype: pl.DataType


@cache
def summaries(table: str) -> list[RollUpColumn]:
    return [each for name, column in TABLES[table].columns.items() for each in _summaries(name, column)]


def columns(table: str) -> dict[str, pl.DataType]:
    return {each.name: each.dtype for each in summaries(table)} | {"samples": pl.Int64(), "covered_ms": pl.Int64()}


def is_polled(table: str) -> bool:
    """Whether its rows do not say what time they stand for. Any one of them then covers its minute."""
    return TABLES[table].every_s is None and "interval_ms" not in TABLES[table].columns


def _summaries(name: str, column: Column) -> Iterator[RollUpColumn]:
    exact = pl.Int64() if column.limits else pl.String()
    match column.kind:
        case "level":
            small = column.limits and column.limits[-1] <= EXACT_IN_FLOAT32
            yield RollUpColumn(name, name, "mean", pl.Float32() if small else pl.Float64())
            yield RollUpColumn(f"{name}_min", name, "min", exact)
            yield RollUpColumn(f"{name}_max", name, "max", exact)
        case "increase":
            yield RollUpColumn(name, name, "sum", exact)
            if name != "interval_ms":
                yield RollUpColumn(f"{name}_peak_per_s", name, "peak_rate", pl.Float32())
        case "total":
            yield RollUpColumn(name, name, "max", exact)
        case "mask":
            yield RollUpColumn(name, name, "any_bit", exact)
        case "state":
            yield RollUpColumn(name, name, "worst", exact)
        case "identity":
            yield RollUpColumn(name, name, "identity", exact)
