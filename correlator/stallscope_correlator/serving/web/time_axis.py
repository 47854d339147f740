"""Chooses the range, the step and the resolution of a page's plots."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from stallscope_collector.clock import HOUR, MINUTE

MOST_POINTS = 240
BY_THE_SECOND_UP_TO_S = 400
MOST_EFFORT = 120_000
"""Nodes times rows for each, above which the next coarser roll-up is read."""
SKIPPED_ROW_COST = 1 / 15
"""What the rows of the rest of the fleet cost, against those that are plotted."""
LONGEST_RAW_S = 3600
STEPS_S = (1, 2, 5, 10, 15, *(MINUTE * n for n in (1, 2, 5, 10, 15, 30)))


class TimeSpan(NamedTuple):
    """Unix seconds. A reader may ask for either end."""

    since: int | None = None
    until: int | None = None

    def or_else(self, since: int, until: int) -> tuple[int, int]:
        """It is never empty, so an end that is asked for wins over one that is not."""
        first = since if self.since is None else self.since
        last = until if self.until is None else self.until
        if first < last:
            return first, last
        return (first, first + MINUTE) if self.until is None else (last - MINUTE, last)


class TimeAxis(NamedTuple):
    since: int
    until: int
    step_s: int

    @property
    def points(self) -> int:
        return (self.until - self.since) // self.step_s

    @property
    def resolution_s(self) -> int:
        """Of the rows that are read."""
        return HOUR if self.step_s >= HOUR else MINUTE if self.step_s >= MINUTE else 1


def window(since: int, until: int, nodes: int, fleet: int, raw_from: int = 0, minutes_from: int = 0) -> TimeAxis:
    """Whole steps that cover the range, as fine as retention has left and as can be read quickly."""
    length_s = until - since
    if since >= raw_from >= minutes_from and length_s <= BY_THE_SECOND_UP_TO_S:
        return TimeAxis(since, until, 1)
    raw_effort = (nodes + fleet * SKIPPED_ROW_COST) * length_s
    if since < minutes_from or raw_effort > MOST_EFFORT * MINUTE:
        finest_s = HOUR
    elif since < raw_from or raw_effort > MOST_EFFORT or length_s > LONGEST_RAW_S:
        finest_s = MINUTE
    else:
        finest_s = 1
    least_s = max(finest_s, length_s / MOST_POINTS)
    step_s = next((each for each in STEPS_S if each >= least_s), math.ceil(least_s / HOUR) * HOUR)
    return TimeAxis(since // step_s * step_s, math.ceil(until / step_s) * step_s, step_s)


def raw_part(since: int, until: int, raw_spans: Iterable[tuple[int, int]]) -> tuple[int, int] | None:
    """The part of a short range that still has raw rows, if that is at least half. Each span is one file's."""
    seconds = {second for first, last in raw_spans for second in range(max(since, first - 1), min(until, last))}
    return (min(seconds), max(seconds) + 1) if 2 * len(seconds) >= until - since else None
