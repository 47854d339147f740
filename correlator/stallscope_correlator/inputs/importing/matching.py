"""Finds the stored attempt that an imported one repeats. Exports may differ in their columns and precision."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from operator import itemgetter

from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.inputs.importing import NO_CLUSTER
from stallscope_correlator.inputs.schedulers.slurm.accounting import ROUNDING_S
from stallscope_correlator.store.attempts import WIDEST_ZONE_GAP_S, key, names, zone_shift

DEFAULT_CLUSTER = "imported"

_TIME = itemgetter(0)


class AttemptIndex:
    """Attempts by each of their ids and times. A table may use one id for thousands of runs."""

    def __init__(self, jobs: Iterable[Job], followed: Collection[str]) -> None:
        self._followed = followed
        self._by_name: dict[str, list[tuple[int, Job]]] = defaultdict(list)
        for job in jobs:
            for name, time in product(names(job), _times(job)):
                self._by_name[name].append((time, job))
        for runs in self._by_name.values():
            runs.sort(key=_TIME)

    def match(self, new: Job) -> Job | None:
        same = [old for old in self._near(new, ROUNDING_S) if _same_run(new, old)]
        return min(same, key=lambda old: (_apart(new, old), old.cluster != new.cluster), default=None)

    def match_in_any_zone(self, new: Job) -> Job | None:
        """Only for Slurm's ids. A job that fits several stored runs, or has only round times, may recur."""
        fitting = {key(old): old for old in self._near(new, WIDEST_ZONE_GAP_S) if zone_shift(new, old) is not None}
        has_seconds = any(time % ROUNDING_S for time in (*_times(new), new.end_time or 0))
        return fitting.popitem()[1] if len(fitting) == 1 and has_seconds else None

    def _near(self, new: Job, within_s: int) -> Iterator[Job]:
        for name in names(new) & self._by_name.keys():
            runs = self._by_name[name]
            for time in _times(new):
                first = bisect_left(runs, time - within_s, key=_TIME)
                last = bisect_right(runs, time + within_s, key=_TIME)
                yield from (old for _, old in runs[first:last] if self._may_share_cluster(new, old))

    def _may_share_cluster(self, new: Job, old: Job) -> bool:
        """A followed cluster has the name that the configuration gives it, which need not be Slurm's."""
        if new.cluster in (old.cluster, NO_CLUSTER) or old.cluster == DEFAULT_CLUSTER:
            return True
        return old.cluster in self._followed and new.cluster not in self._followed


def _times(job: Job) -> set[int]:
    return {job.attempt, *(time for time in (job.submit_time, job.start_time) if time is not None)}


def _same_run(new: Job, old: Job) -> bool:
    if new.start_time is None or old.start_time is None:
        return new.attempt == old.attempt or _rounded(new.attempt, old.attempt) or _rounded(old.attempt, new.attempt)
    if new.start_time == old.start_time:
        return True
    if _rounded(new.start_time, old.start_time) or _rounded(old.start_time, new.start_time):
        return new.end_time is None or old.end_time is None or abs(new.end_time - old.end_time) < ROUNDING_S
    overlap = max(new.start_time, old.start_time) < min(new.end_time or float("inf"), old.end_time or float("inf"))
    return overlap and (new.attempt == old.attempt or _apart(new, old) < ROUNDING_S)


def _rounded(coarse: int, fine: int) -> bool:
    return coarse % ROUNDING_S == 0 and abs(fine - coarse) < ROUNDING_S


def _apart(new: Job, old: Job) -> int:
    return abs((new.start_time or new.attempt) - (old.start_time or old.attempt))
