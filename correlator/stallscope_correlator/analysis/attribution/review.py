"""Whether an open stall goes on, and whether its cause still stands."""

from statistics import fmean

from stallscope_correlator.analysis.attribution.diagnosis import Verdict
from stallscope_correlator.analysis.attribution.hindsight import LATEST_S, REACH_S, Hindsight
from stallscope_correlator.analysis.attribution.onset import SLOW
from stallscope_correlator.analysis.attribution.second_fault import SecondFault
from stallscope_correlator.analysis.attribution.stall import Stall
from stallscope_correlator.analysis.attribution.window import STOPPED

YOUNG_S = 12
"""Up to this age a stall changes its cause as a whole. Later, a new cause begins a new stall."""
PAUSE_S = 3
PATTERN_S = 20
"""A few long steps can hide a pattern, or feign one."""
DISSENT_S, WEAK_DISSENT_S = 6, 15
"""A mere pattern must last longer to end a stall: it also appears when the culprit's node misses a batch."""
SETTLED_REVIEW_S = 3


def continues(stall: Stall, past: Hindsight) -> bool:
    """The newest second is slow, and belongs to the stall."""
    moments = past.since(stall.end)
    losses = past.losses(moments)
    if losses[-1] < max(SLOW, stall.depth / 4) or fmean(losses) < max(SLOW / 2, past.baseline.noise / 2):
        return False
    slow = [each for each, loss in zip(moments, losses, strict=True) if loss >= losses[-1] / 2]
    if len(moments) <= PAUSE_S or past.cause(slow) == stall.verdict.cause:
        return True
    finding = stall.verdict.finding
    pattern = _pattern(stall, past) if finding.is_inferred and not finding.is_weak else None
    return bool(pattern and pattern.cause == finding.cause)


class Review:
    """Reconsiders the cause in the light of the newest second."""

    def __init__(self, stall: Stall, second: SecondFault, past: Hindsight) -> None:
        self._stall, self._second, self._past = stall, second, past
        self._age = stall.end - stall.start
        self.ended_second: Stall | None = None
        self.is_over = False
        if self._age <= REACH_S or not stall.end % SETTLED_REVIEW_S or stall.dissent_s or second.signs_s:
            self._reconsider()

    def _reconsider(self) -> None:
        stall, past, age = self._stall, self._past, self._age
        latest = past.since(stall.start if age <= YOUNG_S else stall.end - LATEST_S)
        verdict, losses = past.verdict(latest), past.losses(latest)
        if age > YOUNG_S and losses[-1] < STOPPED:
            if verdict:
                verdict = self._second.in_order(verdict, stall.verdict.cause, fmean(losses))
            if stall.verdict.finding.is_inferred and not (
                verdict and (verdict.rival or not verdict.finding.is_inferred)
            ):
                verdict = _pattern(stall, past)
        if verdict and age <= YOUNG_S and age >= verdict.finding.shortest_s:
            stall.verdict, stall.dissent_s = verdict, 0
        elif verdict and verdict.cause == stall.verdict.cause:
            stall.dissent_s = 0
            self.ended_second = self._second.observe(latest, losses, verdict)
            if age <= REACH_S and (whole := past.verdict(past.since(stall.start))) and whole.cause == verdict.cause:
                stall.verdict = whole
        elif verdict and YOUNG_S < age <= REACH_S and stall.verdict.finding.is_weak and not verdict.finding.is_weak:
            stall.reinterpret(verdict)
        else:
            stall.dissent_s += 1
            is_weaker = verdict and verdict.finding.is_weak and not stall.verdict.finding.is_weak
            if stall.dissent_s >= (WEAK_DISSENT_S if is_weaker else DISSENT_S):
                self._split(verdict)

    def _split(self, successor: Verdict | None) -> None:
        stall, finding, is_unbooked = self._stall, self._stall.verdict.finding, self._age <= REACH_S
        moments = self._past.since(stall.start)[:-1]
        kept = self._past.own_seconds(moments, finding.cause, rival=successor.cause if successor else None)
        # What is cut too short to have been reported was never a stall of its own.
        is_void = not moments or (is_unbooked and kept < finding.shortest_s)
        stall.end, self.is_over = stall.start if is_void else moments[0].t + kept, True


def _pattern(stall: Stall, past: Hindsight) -> Verdict | None:
    return past.verdict(past.since(max(stall.start, past.recent[-1].t + 1 - PATTERN_S)))
