"""Gives each job's claims to its trackers, and collects what they book."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from stallscope_correlator.analysis.signals.arrays import Floats, Ints, Mask, otherwise
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.signals.exporter_delay import reading_s
from stallscope_correlator.analysis.stalls.evidence import CAUSES, LEAST_DROP, NONE, Account
from stallscope_correlator.analysis.stalls.judge import Judged
from stallscope_correlator.analysis.stalls.stall import Claim, Stall, stall_id
from stallscope_correlator.analysis.stalls.tracker import Tracker, TrackerCallbacks

FIRST, SECOND, STEADY = LANES = range(3)
"""A job has a tracker for each account of `Evidence`, so it can have that many stalls at once."""
STEADY_S = 15
"""Waiting with no drop to mark its start must be seen for this long."""

Trackers = dict[str, list[Tracker]]


class Booking(NamedTuple):
    job: int
    block: int
    share: float
    stall: Stall


class Claimed(NamedTuple):
    """A stall that has taken the latest block."""

    place: int
    """The job's place in `Judged`."""
    lane: int
    stall: Stall
    claim: Claim
    tracker: Tracker


class FleetTracker:
    def __init__(self, jobs: list[str], trackers: Trackers) -> None:
        self._jobs = jobs
        self.trackers = trackers
        self._is_active = np.array([any(each.is_active for each in trackers.get(job, ())) for job in jobs], bool)
        self.bookings: list[Booking] = []
        self.closed: list[tuple[int, Stall]] = []
        self._outputs: dict[tuple[int, int], TrackerCallbacks] = {}

    def follow(self, judged: Judged, gpu_seconds: Floats, end: int) -> Iterator[Claimed]:
        evidence, has_claim = judged.evidence, judged.is_clear.copy()
        for account in evidence[:3]:
            has_claim |= account.rule != NONE
        places = np.flatnonzero(has_claim | self._is_active[judged.jobs])
        if not places.size:
            return
        lanes = [_claims(judged, account, lane, places, gpu_seconds, end) for lane, account in enumerate(evidence[:3])]
        may_open = (~judged.is_starting[places]).tolist()
        for place, job, opens, *claims in zip(
            places.tolist(), judged.jobs[places].tolist(), may_open, *lanes, strict=True
        ):
            trackers = self.trackers.get(self._jobs[job]) or self.trackers.setdefault(
                self._jobs[job], [Tracker() for _ in LANES]
            )
            if _belong_the_other_way(trackers, claims):
                claims[FIRST], claims[SECOND] = claims[SECOND], claims[FIRST]
            for lane, tracker, claim in zip(LANES, trackers, claims, strict=True):
                if claim.is_slow or tracker.is_active:
                    # While a fault of that cause is under way, its evidence says nothing of the job's usual waiting.
                    is_masked = lane == STEADY and claim.cause in (claims[FIRST].cause, trackers[FIRST].cause)
                    tracker.observe(claim, end, self._output(job, lane), may_open=opens and not is_masked)
                    if tracker.stall and tracker.stall.last_claimed == end:
                        yield Claimed(place, lane, tracker.stall, claim, tracker)
            self._is_active[job] = any(tracker.is_active for tracker in trackers)

    def end(self, jobs: Iterable[int]) -> None:
        """Close the stalls of jobs that were not measured, or that begin anew."""
        for job in jobs:
            for lane, tracker in enumerate(self.trackers.get(self._jobs[job], ())):
                tracker.close(self._output(job, lane))
                tracker.pending, tracker.runs = [], {}
            self._is_active[job] = False

    def active_among(self, is_chosen: Mask) -> list[int]:
        return list(np.flatnonzero(self._is_active & is_chosen).tolist())

    def _output(self, job: int, lane: int) -> TrackerCallbacks:
        if (job, lane) not in self._outputs:
            bookings, closed = self.bookings, self.closed  # Holding `self` would leave it to the garbage collector.
            self._outputs[job, lane] = TrackerCallbacks(
                partial(stall_id, self._jobs[job], lane),
                lambda stall, claim, share: bookings.append(Booking(job, claim.start // BLOCK_S, share, stall)),
                lambda stall: closed.append((job, stall)),
            )
        return self._outputs[job, lane]


def _belong_the_other_way(trackers: list[Tracker], claims: list[Claim]) -> bool:
    """A stall keeps its tracker when a second fault outranks it, or outlasts it."""
    first, second = (tracker.cause for tracker in trackers[:STEADY])
    return claims[SECOND].cause == first or claims[FIRST].cause == second


def _claims(
    judged: Judged, account: Account, lane: int, places: Ints, gpu_seconds: Floats, end: int
) -> Iterator[Claim]:
    rule, share = account.rule[places], otherwise(account.share[places], 0)
    if lane == FIRST:
        losses = np.where(judged.has_past[places, None], 1 - judged.pace.seconds[places], share[:, None])
        losses = otherwise(losses, share[:, None])
        is_slow = ((rule != NONE) & (share >= LEAST_DROP)) | (judged.is_clear & ~judged.comparison.fed)[places]
    else:
        share = share * (rule != NONE)
        losses, is_slow = np.repeat(share[:, None], BLOCK_S, axis=1), rule != NONE
    is_measured = judged.is_measured[places]
    losses = np.where(is_measured, losses, -np.inf)
    depth = losses.max(1)
    is_deep = losses >= np.minimum(depth, depth / 2)[:, None]
    quiet = lane == STEADY
    columns = (
        end - BLOCK_S + is_deep.argmax(1),
        end - is_deep[:, ::-1].argmax(1),
        share,
        depth,
        judged.noise[places] * (not quiet),
        judged.comparison.noise[places] * (not quiet),
        is_measured.sum(1),
        gpu_seconds[places],
        rule,
        np.where(account.is_uncertain[places], "unknown", CAUSES[rule]),
        np.maximum(account.shortest_s[places], STEADY_S * (lane != FIRST)),
        is_slow,
        reading_s(judged.comparison.now)[places].astype(int),
    )
    return map(Claim, *(column.tolist() for column in columns))
