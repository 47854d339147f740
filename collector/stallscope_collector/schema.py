"""The classes and functions that declare a table. Range checks, the wire format and Parquet columns follow from it."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Any, ClassVar, Literal, dataclass_transform

import msgspec

LONGEST_LABEL = 1024
LARGEST_MEASURE = 2**53  # Exact in a double, and far from overflow when summed.

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=253, pattern=r"\A[^\x00-\x1f\x7f]*\Z")]
"""What a node, a target, a table or a column may be called."""


Kind = Literal["identity", "state", "level", "increase", "total", "mask"]
"""How the values of a column combine over time. The function that declares each says how."""


@dataclass(frozen=True)
class Column:
    meaning: str
    kind: Kind
    limits: range | None = None
    """The values that a measure can truly have. A label is text, and has none."""
    worst_first: tuple[str, ...] = ()


def label(meaning: str) -> Any:
    """Text that tells one device from another."""
    return _declared(Column(meaning, "identity"))


def state(meaning: str, *worst_first: str) -> Any:
    """Text that changes while the device stays the same. A roll-up keeps the worst."""
    return _declared(Column(meaning, "state", worst_first=worst_first))


def measure(meaning: str, *, least: int = 0, most: int = LARGEST_MEASURE, kind: Kind = "level") -> Any:
    """A roll-up keeps a level's mean, least and greatest; any bit that a mask had; and each identity apart."""
    return _declared(Column(meaning, kind, range(least, most + 1)))


def increase(meaning: str) -> Any:
    """How much a counter grew since the previous row. A roll-up keeps the sum and the peak rate."""
    return measure(meaning, kind="increase")


def total(meaning: str) -> Any:
    """Where a counter stands. A roll-up keeps the greatest."""
    return measure(meaning, kind="total")


def interval() -> Any:
    return increase("Time since the previous reading. The counters in this row are increases over it.")


def _declared(column: Column) -> Any:
    return field(default=None, metadata={"column": column})


@dataclass_transform(kw_only_default=True)
@dataclass
class Row:
    """One device at one tick. The tick's time and the node's name travel beside it. What was not read is None."""

    table: ClassVar[str]
    columns: ClassVar[dict[str, Column]]
    every_s: ClassVar[int | None]
    """The time that one row stands for, if that is fixed, under a minute, and not in a column `interval_ms`."""
    _labels: ClassVar[list[str]]
    _measures: ClassVar[list[tuple[str, int, int]]]
    """Each with its least and greatest value."""

    def __init_subclass__(cls, table: str, every_s: int | None = None) -> None:
        cls.table, cls.every_s = table, every_s
        cls.columns = {each.name: each.metadata["column"] for each in fields(dataclass(cls, kw_only=True))}
        cls._labels = [name for name, each in cls.columns.items() if not each.limits]
        cls._measures = [(name, each.limits[0], each.limits[-1]) for name, each in cls.columns.items() if each.limits]

    def drop_impossible(self) -> int:
        """Blank each value that no device can truly report, and return how many there were."""
        dropped = 0
        for name, least, most in self._measures:
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and least <= value <= most):
                setattr(self, name, None)
                dropped += 1
        for name in self._labels:
            value = getattr(self, name)
            if isinstance(value, str):
                setattr(self, name, value[:LONGEST_LABEL])
            elif value is not None:
                setattr(self, name, None)
                dropped += 1
        return dropped
