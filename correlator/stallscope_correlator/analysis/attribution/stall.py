"""A stall while it is open, and its row once it is not."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from stallscope_correlator.analysis.attribution.baseline import Baseline
from stallscope_correlator.analysis.attribution.blame import Blame, Inquiry
from stallscope_correlator.analysis.attribution.diagnosis import Verdict
from stallscope_correlator.analysis.attribution.signals import Moment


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
    ongoing: bool = False
    inquiries: list[Inquiry] = []
    asked_until: int = 0
    blames: list[Blame] = []

    def ask(self) -> None:
        """Have the fleet searched for the culprit of its latest seconds."""
        if self.end > self.asked_until:
            self.inquiries.append(Inquiry(self.verdict.finding, self.start, self.end))
            self.asked_until = self.end

    def reinterpret(self, verdict: Verdict) -> None:
        """A sharper look explains the same seconds better. Whoever was blamed before no longer is."""
        self.verdict, self.dissent_s, self.inquiries, self.asked_until, self.blames = verdict, 0, [], 0, []

    def hear(self, answer: Callable[[Inquiry], Blame]) -> None:
        for blame in map(answer, self.inquiries):
            if same := next((each for each in self.blames if (each.kind, each.part) == (blame.kind, blame.part)), None):
                same.votes, same.nodes = same.votes + blame.votes, sorted({*same.nodes, *blame.nodes})
                same.origin = same.origin or blame.origin
                if blame.aggressor and not same.aggressor:
                    same.aggressor, same.evidence = blame.aggressor, blame.evidence
            else:
                self.blames.append(blame)
        self.inquiries = []

    def book(self, moments: Iterable[Moment], baseline: Baseline, until: int) -> None:
        """Write the cause and loss into the stall's seconds before `until`, for good."""
        for moment in moments:
            if self.start + self.booked_s == moment.t < min(until, self.end):
                # Work comes in bursts. A second above normal offsets later ones, or noise alone would count as loss.
                owed = baseline.loss(moment.signals) - moment.second_lost - self.surplus_s
                self.surplus_s = max(0, -owed)
                self.take(moment, min(1 - moment.second_lost, max(0, owed)))

    def take(self, moment: Moment, lost: float) -> None:
        moment.state, moment.lost = self.verdict.cause, lost
        self.count(moment, lost)

    def count(self, moment: Moment, lost: float) -> None:
        self.booked_s += 1
        self.lost_s += lost
        # As in the ledger, a GPU that misses a reading still counts.
        self.gpus = max(self.gpus, moment.gpus)
        self.lost_gpu_s += lost * self.gpus

    def row(self, job: str) -> dict[str, Any]:
        lost, verdict = self.lost_s / self.booked_s, self.verdict
        blame = max(self.blames, key=lambda each: each.votes)
        size = (
            f"GPU work: about {1 - lost:.0%} of what its peers show to be possible"
            if verdict.finding.loss
            else f"GPU work: {1 - lost:.0%} of normal, by {verdict.measure}"
            if verdict.measure
            else f"GPU time spent waiting: {lost:.0%} (the job has no healthy past to compare with)"
        )
        return {
            "job": job,
            "cause": verdict.cause,
            "start_time": self.start,
            "end_time": self.end,
            "detected_time": self.detected,
            "ongoing": self.ongoing,
            "lost_fraction": round(lost, 3),
            "lost_gpu_seconds": round(self.lost_gpu_s, 3),
            "gpus": self.gpus,
            "confidence": verdict.confidence,
            "summary": _summary(verdict.finding.summary, blame),
            "culprits": blame.nodes,
            "part_kind": blame.kind,
            "part": blame.part,
            "aggressor": blame.aggressor,
            "evidence": [size, *self._chain(blame), *verdict.finding.evidence, *blame.evidence],
            "not_measured": verdict.not_measured,
        }

    def _chain(self, blame: Blame) -> list[str]:
        """From the origin to the victims, where there is more to it than the summary."""
        links = [
            *([f"{_named(blame)}: {blame.origin}"] if blame.origin else []),
            self.verdict.finding.summary,
            *([f"all {self.gpus:,} GPUs of the job lost time"] if blame.part and self.gpus > 1 else []),
        ]
        return [" → ".join(links)] if len(links) > 1 else []


def _named(blame: Blame) -> str:
    return f"{blame.kind} {blame.part}".replace("cooling_loop", "cooling loop", 1)


def _summary(found: str, blame: Blame) -> str:
    """Findings name GPUs and nodes themselves."""
    is_named = blame.part is None or blame.kind in ("gpu", "node") or blame.part in found
    return found if is_named else f"{found} ({_named(blame)})"
