"""A stall, a risk or a silent node, in the one form in which they are grouped."""

from typing import Literal, NamedTuple

import msgspec

from stallscope_correlator.common.records.clusters import short_name
from stallscope_correlator.common.records.incidents import Owner, Phase

OWNERS: dict[str, Owner] = {
    "storage": "storage",
    "network": "fabric",
    "thermal": "facilities",
    "power": "facilities",
    "hardware": "hardware",
    "unmeasured": "operations",
}
"""The causes that are never a job's own."""
VAGUE = ("unknown", "hang", "straggler", "checkpoint")
"""What another fault looks like from a job that cannot see it."""
WHAT_IFS = ("failover_overload",)
"""Risks that need a second fault to do harm. They wake nobody, and explain nothing else."""
LOCAL_KINDS = ("gpu", "port", "node")
LONGEST_LAG_S = 60


class Part(NamedTuple):
    kind: str
    name: str


class Recovery(NamedTuple):
    """From when there is evidence that a symptom is over, and of which sort."""

    time: int
    phase: Phase


class Symptom(msgspec.Struct, frozen=True, kw_only=True):
    source: Literal["stall", "risk", "silence"]
    subject: str
    """The job, the risk's kind and place, or the node."""
    cause: str
    start: int
    end: int
    """When it was last seen."""
    ongoing: bool
    known_from: int = 0
    relief: Recovery | None = None
    summary: str = ""
    evidence: tuple[str, ...] = ()
    cluster: str | None = None
    gpus: int = 0

    part: Part | None = None
    nodes: tuple[str, ...] = ()
    """The culprits."""
    above: tuple[Part, ...] = ()
    """The parts that the culprits depend on, and that can have this cause."""

    risk: str | None = None
    owner: Owner | None = None
    critical: bool = False

    attempt: int | None = None
    user: str | None = None
    hosts: tuple[str, ...] = ()
    """The short names of all the job's nodes."""
    loss: float = 0
    lost_gpu_s: float = 0
    confidence: float | None = None
    not_measured: tuple[str, ...] = ()
    aggressor: str | None = None

    @property
    def is_shared(self) -> bool:
        return self.part is not None and self.part.kind not in LOCAL_KINDS

    @property
    def is_definite(self) -> bool:
        return self.cause in OWNERS

    @property
    def culprits(self) -> set[str]:
        return set(map(short_name, self.nodes))

    @property
    def origin(self) -> Part:
        """Symptoms with one origin are one witness."""
        if self.part and self.is_shared:
            return self.part
        return Part("node", short_name(self.nodes[0])) if self.part and self.nodes else Part("job", self.subject)

    def goes_on(self, now: int) -> bool:
        return self.ongoing and self.end >= now - LONGEST_LAG_S

    def is_over(self, now: int) -> bool:
        return self.relief is not None and self.relief.time <= now

    def as_of(self, now: int) -> "Symptom":
        """What was known of it then."""
        if self.end <= now:
            return self
        share = (now - self.start) / (self.end - self.start)
        return msgspec.structs.replace(self, end=now, ongoing=True, relief=None, lost_gpu_s=self.lost_gpu_s * share)
