"""Adds up several of a device's counters into one column. Each of them may be reset or unreadable by itself."""

from collections.abc import Mapping, Sequence

from stallscope_collector.sources.counters import Levels
from stallscope_collector.sources.values import total

CountersByColumn = Mapping[str, Sequence[str]]
"""The counters behind each column."""
WITH_TOTALS = ("lost_packets", "discards", "host_discards", "link_errors", "link_downs")


def count(text: str) -> int | None:
    """A counter's value. Stricter than `int`, which also takes signs, underscores and other scripts' digits."""
    text = text.strip()
    return int(text) if text.isascii() and text.isdigit() and len(text) <= 20 else None


def sum_into_columns(parts: CountersByColumn, levels: Levels, increases: Levels) -> dict[str, int | None]:
    """Each column's increase, and the errors' totals. Counters that were not due are in neither mapping."""
    columns = {"interval_ms": increases.get("interval_ms")}
    for column, names in parts.items():
        read = [increases[name] for name in names if name in increases]
        known = [increase for increase in read if increase is not None]
        # Priorities are paused side by side, so their times must not be added.
        seen = max(known, default=0) if column.endswith("_ms") else sum(known)
        # While one counter is unknown, the others can show that something happened, but not that nothing did.
        columns[column] = seen if seen or (read and len(known) == len(read)) else None
        if names and column in WITH_TOTALS:
            columns[f"{column}_total"] = total(levels, *names)
    return columns
