"""A job's latest seconds, and what can be said of any run of them."""

from itertools import accumulate
from typing import NamedTuple

from stallscope_correlator.analysis.attribution.baseline import Baseline
from stallscope_correlator.analysis.attribution.causes import Finding
from stallscope_correlator.analysis.attribution.diagnosis import Verdict, diagnose
from stallscope_correlator.analysis.attribution.signals import Moment
from stallscope_correlator.analysis.attribution.window import Window

REACH_S = 30
"""How far back a decision can reach."""
LATEST_S = 8


class Hindsight(NamedTuple):
    recent: list[Moment]
    baseline: Baseline
    so_far: Finding | None
    """That of the open stall."""

    def since(self, start: int) -> list[Moment]:
        start = max(start, self.recent[-1].t + 1 - REACH_S)
        return [moment for moment in self.recent[-REACH_S:] if moment.t >= start]

    def losses(self, moments: list[Moment]) -> list[float]:
        return [self.baseline.loss(moment.signals) for moment in moments]

    def verdict(self, moments: list[Moment]) -> Verdict | None:
        return diagnose(Window(moments, self.baseline, self.so_far))

    def cause(self, moments: list[Moment]) -> str | None:
        return verdict.cause if (verdict := self.verdict(moments)) else None

    def own_seconds(self, moments: list[Moment], cause: str, rival: str | None = "") -> int:
        """How many of the first seconds belong to the cause. Each votes singly; a sound one is slightly against."""
        votes = {None: -0.1, cause: 1, rival: -1}
        leads = [0, *accumulate(votes.get(self.cause([moment]), 0) for moment in moments)]
        return max(range(len(leads)), key=lambda count: (leads[count], count))

    def trimmed(self, moments: list[Moment], cause: str) -> list[Moment]:
        """Leave out what was slow before the cause came, such as a blip or an evaluation."""
        backwards = moments[::-1]
        return backwards[: self.own_seconds(backwards, cause)][::-1]
