"""Limits how often NCCL and py-spy are asked about a waiting job: soon at first, then ever more rarely."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stallscope_collector.sources import SharedState, WaitingJob

FIRST_AFTER_S = 5
SHORTEST_PAUSE_S = 60
LONGEST_PAUSE_S = 960


class _LastQuery(NamedTuple):
    tick: int
    waiting_since: int
    pause_s: int


class QuerySchedule:
    def __init__(self, shared: SharedState) -> None:
        self._shared = shared
        self._last: dict[str, _LastQuery] = {}

    def due(self, jobs: Iterable[WaitingJob], tick: int) -> Iterator[WaitingJob]:
        """Each job that is given counts as asked, whether or not it answers."""
        running = {each.name for each in self._shared.workloads}
        self._last = {name: last for name, last in self._last.items() if name in running}
        for job in jobs:
            last = self._last.get(job.workload.name)
            same_wait = last if last and last.waiting_since == job.since else None
            pause_s = same_wait.pause_s if same_wait else SHORTEST_PAUSE_S
            too_soon = tick - job.since < FIRST_AFTER_S or (last and 0 <= tick - last.tick < pause_s)
            if job.waits_now and not too_soon:
                next_pause_s = min(2 * pause_s, LONGEST_PAUSE_S) if same_wait else pause_s
                self._last[job.workload.name] = _LastQuery(tick, job.since, next_pause_s)
                yield job
