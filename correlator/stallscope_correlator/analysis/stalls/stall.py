"""A stall, and the claim that a rule makes on one block of a job."""

import hashlib
from typing import Any

import msgspec

from stallscope_correlator.analysis.causes.rule import Rule
from stallscope_correlator.analysis.causes.table import RULES
from stallscope_correlator.analysis.culprits.blame import Blame


class Claim(msgspec.Struct, array_like=True, gc=False):
    start: int
    end: int
    """The slow seconds within the block."""
    share: float
    """Of the block. It is negative where the job was faster than normal."""
    depth: float
    """The loss in its slowest second."""
    noise: float
    slow_noise: float
    seconds: int
    gpu_seconds: float
    """How much of the block was measured."""
    rule: int
    """An index of `RULES`, or -1 if no rule holds."""
    cause: str
    shortest_s: int
    is_slow: bool
    reading_s: int = 0
    """For how long a scraped reading is repeated."""


class Verdict(msgspec.Struct, array_like=True, gc=False, frozen=True):
    """What is said about a stall. It is written from one block, early in the stall."""

    summary: str
    evidence: list[str]
    measure: str | None
    """How work was compared with the job's normal. None without one."""
    confidence: float
    not_measured: list[str]


class Stall(msgspec.Struct, array_like=True, gc=False):
    id: str
    start: int
    end: int
    """Just after its last slow second so far."""
    detected: int
    rule_index: int
    cause: str
    last_claimed: int
    chronic: bool = False
    booked_s: int = 0
    lost_s: float = 0
    lost_gpu_s: float = 0
    surplus: float = 0
    """Work comes in bursts. A block above normal offsets later ones, or noise alone would count as loss."""
    gpus: float = 0
    next_search: int = 0
    verdict: Verdict | None = None
    blames: list[Blame] = []
    """What each search for the culprit found."""

    @property
    def rule(self) -> Rule:
        return RULES[self.rule_index]

    def row(self, job: str, *, ongoing: bool) -> dict[str, Any]:
        assert self.verdict
        lost, verdict = min(self.lost_s / (self.end - self.start), 1), self.verdict
        blame = max(self.blames, key=lambda each: each.votes)
        size = (
            f"GPU work: {1 - lost:.0%} of normal, by {verdict.measure}"
            if verdict.measure
            else f"GPU time spent waiting: {lost:.0%} (the job has no healthier past to compare with)"
        )
        summary = blame.fill(verdict.summary)
        return {
            "id": self.id,
            "job": job,
            "cause": self.cause,
            "start_time": self.start,
            "end_time": self.end,
            "detected_time": self.detected,
            "ongoing": ongoing,
            "chronic": self.chronic,
            "lost_fraction": round(lost, 3),
            "lost_gpu_seconds": round(self.lost_gpu_s, 3),
            "gpus": round(self.gpus) or 1,
            "confidence": verdict.confidence,
            "summary": blame.added_to(summary),
            "culprits": blame.nodes,
            "part_kind": blame.kind,
            "part": blame.part,
            "aggressor": blame.aggressor,
            "evidence": [size, *blame.chain(summary, round(self.gpus)), *verdict.evidence, *blame.evidence],
            "not_measured": verdict.not_measured,
        }


def stall_id(job: str, lane: int, first_block: int) -> str:
    return hashlib.blake2b(f"{job} {lane} {first_block}".encode(), digest_size=8).hexdigest()
