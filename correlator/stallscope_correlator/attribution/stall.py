"""A stall while it is open, and its row once it is not."""

from collections.abc import Iterable
from typing import Any

import msgspec

from stallscope_correlator.attribution.baseline import Baseline
from stallscope_correlator.attribution.diagnosis import Verdict
from stallscope_correlator.attribution.signals import Moment


class Stall(msgspec.Struct):
    start: int
    end: int
    """Just after its last slow second so far."""
    detected: int
    verdict: Verdict
    depth: float
    """Its loss when it was found."""
    dissent_s: int = 0
    """For how long its latest seconds have pointed to another cause."""
    booked_s: int = 0
    lost_s: float = 0
    lost_gpu_s: float = 0
    surplus_s: float = 0
    gpus: int = 0

    def book(self, moments: Iterable[Moment], baseline: Baseline, until: int) -> None:
        """Write the cause and loss into the stall's seconds before `until`, for good."""
        for moment in moments:
            if self.start + self.booked_s == moment.t < min(until, self.end):
                # Work comes in bursts. A second above normal offsets later ones, or noise alone would count as loss.
                owed = baseline.loss(moment.signals) - self.surplus_s
                moment.state, moment.lost, self.surplus_s = self.verdict.cause, min(1, max(0, owed)), max(0, -owed)
                self.booked_s += 1
                self.lost_s += moment.lost
                self.lost_gpu_s += moment.lost * moment.gpus
                self.gpus = max(self.gpus, moment.gpus)

    def row(self, job: str, *, ongoing: bool) -> dict[str, Any]:
        lost, verdict = self.lost_s / self.booked_s, self.verdict
        size = (
            f"GPU work: {1 - lost:.0%} of normal, by {verdict.measure}"
            if verdict.measure
            else f"GPU time spent waiting: {lost:.0%} (the job has no healthy past to compare with)"
        )
        return {
            "job": job,
            "cause": verdict.cause,
            "start_time": self.start,
            "end_time": self.end,
            "detected_time": self.detected,
            "ongoing": ongoing,
            "lost_fraction": round(lost, 3),
            "lost_gpu_seconds": round(self.lost_gpu_s, 3),
            "gpus": self.gpus,
            "confidence": verdict.confidence,
            "summary": verdict.finding.summary,
            "culprits": verdict.finding.culprits,
            "evidence": [size, *verdict.finding.evidence],
            "not_measured": verdict.not_measured,
        }
