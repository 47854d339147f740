"""Splits an attempt's grants into the periods in which it ran. A suspended job holds no GPU time."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from stallscope_correlator.common.records.jobs import Grant


class Period(NamedTuple):
    start: int
    end: int | None


def periods_of(grants: Iterable[Grant]) -> list[Period]:
    ends = {grant.start_time or 0: grant.end_time for grant in grants if grant.gpus}
    return [Period(start, ends[start]) for start in sorted(ends)]


def during(grants: Iterable[Grant], periods: Sequence[Period], job_start: int | None) -> list[Grant]:
    """Each node's grant, once for each period."""
    by_node = {(each.node, each.pod): each for each in sorted(grants, key=attrgetter("gpus"))}
    return [
        replace(grant, start_time=start, end_time=end, resumed_time=None if start == job_start else start)
        for start, end in periods
        for grant in by_node.values()
    ]


def with_run_time(known: Sequence[Period], start: int, until: int, ran_s: int) -> list[Period]:
    """Completes the periods that polls have seen before `until`, so that they add up to `ran_s`.

    Slurm gives only the total and the last change. So if a job was suspended twice unseen, the total is right, but a
    period is misplaced.
    """
    closed = [Period(first, end) for first, end in known if end is not None]
    missing_s = max(0, ran_s - sum((end or 0) - first for first, end in closed))
    if len(closed) < len(known) or not known:
        first = known[-1].start if known else start
        return [*closed, Period(first, max(first, min(first + missing_s, until)))]
    first = max(until - missing_s, closed[-1].end or 0)
    return [*closed, Period(first, until)] if first < until else closed
