"""Recognises an attempt in another export, which may have other columns, another zone or coarser times."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from stallscope_correlator.importing import NO_CLUSTER, stored
from stallscope_correlator.importing.timing import ROUNDING_S
from stallscope_correlator.records.jobs import Job

DEFAULT_CLUSTER = "imported"
ZONE_STEP_S = 900
FEWEST_SHIFTED = 3
"""One job that ran as long again exactly an hour later may be a requeue. Three are a change of zone."""


class Known:
    """Attempts by each of their ids."""

    def __init__(self, jobs: Iterable[Job], followed: Collection[str]) -> None:
        self._followed = followed
        self._by_name: dict[str, list[Job]] = defaultdict(list)
        for job in jobs:
            self.add(job)

    def add(self, job: Job) -> None:
        for name in stored.names(job):
            self._by_name[name].append(job)

    def match(self, new: Job, shifts: Collection[int] = ()) -> Job | None:
        if not (candidates := list(self._candidates(new))):
            return None
        same = [old for old in candidates if _same_run(new, old)]
        closest = min(same, key=lambda old: (_apart(new, old), old.cluster != new.cluster), default=None)
        return closest or next((old for old in candidates if _shift(new, old) in shifts), None)

    def zone_shifts(self, jobs: Iterable[Job]) -> set[int]:
        """The whole steps of time by which several of the jobs differ from their known selves."""
        shifted = defaultdict(set)
        for new in jobs:
            if not self.match(new):
                for old in self._candidates(new):
                    if shift := _shift(new, old):
                        shifted[shift].add(new.job)
        return {shift for shift, ids in shifted.items() if len(ids) >= FEWEST_SHIFTED}

    def _candidates(self, new: Job) -> Iterator[Job]:
        for name in stored.names(new):
            yield from (old for old in self._by_name.get(name, ()) if self._may_share_cluster(new, old))

    def _may_share_cluster(self, new: Job, old: Job) -> bool:
        """A followed cluster has the name that the configuration gives it, which need not be Slurm's."""
        if new.cluster in (old.cluster, NO_CLUSTER) or old.cluster == DEFAULT_CLUSTER:
            return True
        return old.cluster in self._followed and new.cluster not in self._followed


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


def _shift(new: Job, old: Job) -> int | None:
    """How far the same run has moved, if a change of zone could have moved it so."""
    shift = (new.start_time or new.attempt) - (old.start_time or old.attempt)
    pairs = (new.submit_time, old.submit_time), (new.end_time, old.end_time)
    # A job that runs while the clocks change moves by an hour more at one end.
    alike = all(abs(ours - theirs - shift) in (0, 3600) for ours, theirs in pairs if ours and theirs)
    return shift if alike and shift % ZONE_STEP_S == 0 and abs(shift) <= stored.WIDEST_ZONE_GAP_S else None
