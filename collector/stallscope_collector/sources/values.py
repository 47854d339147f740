"""Parses numbers from the kernel's text files, and adds and divides values that may be missing."""

import functools
import re
from collections.abc import Iterable, Mapping

MIB = 2**20
PRESSURES = ("cpu", "io", "memory")
_PRESSURE = re.compile(r"^some .* total=(\d{1,20})$", re.MULTILINE | re.ASCII)


def integer(text: str | None) -> int | None:
    try:
        return int(text or "")
    except ValueError:
        return None


def integers(names: Iterable[str], texts: Iterable[str]) -> dict[str, int]:
    """Name the columns of a line, leaving out those that are damaged or missing."""
    return {name: value for name, text in zip(names, texts, strict=False) if (value := integer(text)) is not None}


def named_numbers(text: str, *only: str) -> dict[str, int]:
    """Read lines such as `MemTotal: 5 kB` and `usage_usec 5`. In a long file, naming those wanted is much quicker."""
    return {name: int(number) for name, number in _named_number(only).findall("\n" + text)}


@functools.cache
def _named_number(only: tuple[str, ...]) -> re.Pattern[str]:
    name = "|".join(map(re.escape, only)) or r"[^\s:]+"
    return re.compile(rf"\n({name}):?[ \t]+(\d{{1,20}})(?!\S)", re.ASCII)


def pressure_ms(text: str) -> int | None:
    """The `some` total of a pressure file."""
    return divided(int(match[1]), 1000) if (match := _PRESSURE.search(text)) else None


def divided(value: int | None, divisor: int) -> int | None:
    """Convert a counter's unit before taking its increase: then no remainder is ever lost."""
    return None if value is None else value // divisor


def total(values: Mapping[str, int | None], *names: str, times: int = 1) -> int | None:
    """The sum of the named values, if all are there."""
    parts = [value for name in names if (value := values.get(name)) is not None]
    return sum(parts) * times if len(parts) == len(names) else None
