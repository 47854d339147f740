"""Recognises an attempt in another export, which may have other columns, another zone or coarser times."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta, tzinfo
from itertools import product
from operator import itemgetter

from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.inputs.importing import NO_CLUSTER
from stallscope_correlator.inputs.importing.row_times import ROUNDING_S
from stallscope_correlator.store.attempts import WIDEST_ZONE_GAP_S, names, zone_shift

DEFAULT_CLUSTER = "imported"
FEWEST_SHIFTED = 3
"""One job that ran as long again exactly an hour later may be a requeue. Three are a change of zone."""
SAMPLE = 200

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

    def match(self, new: Job, shifts: Collection[int] = ()) -> Job | None:
        same = [old for old in self._near(new, ROUNDING_S) if _same_run(new, old)]
        closest = min(same, key=lambda old: (_apart(new, old), old.cluster != new.cluster), default=None)
        moved = (old for shift in shifts for old in self._near(new, 0, shift) if zone_shift(new, old) == shift)
        return closest or next(moved, None)

    def zone_shifts(self, jobs: Collection[Job], zone: tzinfo | None) -> list[int]:
        """The whole steps of time by which most jobs with a known id have moved, the commonest first."""
        strays = [new for new in jobs if names(new) & self._by_name.keys() and not self.match(new)]
        sample = strays[:: len(strays) // SAMPLE + 1]
        moves = [(new, shift) for new in sample if (shift := self._only_shift(new))]
        if not moves:
            return []
        [(usual, _)] = Counter(shift for _, shift in moves).most_common(1)
        shifts = [usual, usual - 3600, usual + 3600]  # Daylight saving.
        moved = [(new, shift) for new, shift in moves if shift in shifts]
        are_many = len({new.job for new, _ in moved}) >= FEWEST_SHIFTED and 2 * len(moved) > len(sample)
        are_all = len(strays) == len(jobs) and len(moved) == len(sample)
        return shifts if are_many or (are_all and all(_is_no_chance(*each, zone) for each in moved)) else []

    def _only_shift(self, new: Job) -> int | None:
        """A job that fits several known runs is one that recurs."""
        shifts = {zone_shift(new, old) for old in self._near(new, WIDEST_ZONE_GAP_S)} - {None}
        return shifts.pop() if len(shifts) == 1 else None

    def _near(self, new: Job, within_s: int, shift: int = 0) -> Iterator[Job]:
        for name in names(new) & self._by_name.keys():
            runs = self._by_name[name]
            for time in _times(new):
                first = bisect_left(runs, time - shift - within_s, key=_TIME)
                last = bisect_right(runs, time - shift + within_s, key=_TIME)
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


def _is_no_chance(new: Job, shift: int, zone: tzinfo | None) -> bool:
    """The two agree to the second, or would overlap, or one is the other's clock time read as UTC."""
    start = new.start_time or new.attempt
    if start % ROUNDING_S or abs(shift) < (new.end_time or start) - start:
        return True
    return zone is not None and datetime.fromtimestamp(start, zone).utcoffset() == timedelta(seconds=-shift)
