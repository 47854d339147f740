"""The time axis that a page's plots share."""

import math
from typing import NamedTuple

from stallscope_collector.clock import HOUR, MINUTE

MOST_POINTS = 240
MOST_EFFORT = 120_000
"""Nodes times rows for each, above which the next coarser roll-up is read."""
PASSING_OVER = 1 / 15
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


def window(since: int, until: int, nodes: int, fleet: int, raw_from: int = 0, minutes_from: int = 0) -> TimeAxis:
    """Whole steps that cover the range, as fine as retention has left and as can be read quickly."""
    length_s = until - since
    raw_effort = (nodes + fleet * PASSING_OVER) * length_s
    if since < minutes_from or raw_effort > MOST_EFFORT * MINUTE:
        finest_s = HOUR
    elif since < raw_from or raw_effort > MOST_EFFORT or length_s > LONGEST_RAW_S:
        finest_s = MINUTE
    else:
        finest_s = 1
    least_s = max(finest_s, length_s / MOST_POINTS)
    step_s = next((each for each in STEPS_S if each >= least_s), math.ceil(least_s / HOUR) * HOUR)
    return TimeAxis(since // step_s * step_s, math.ceil(until / step_s) * step_s, step_s)
