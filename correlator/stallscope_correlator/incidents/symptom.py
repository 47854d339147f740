"""A symptom is a stall, a risk or a silent node. Incidents are groups of symptoms."""

from typing import Literal, NamedTuple

import msgspec

from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.common.records.incidents import Owner, Phase

OWNERS: dict[str, Owner] = {
    "storage": "storage",
    "network": "fabric",
    "thermal": "facilities",
    "power": "facilities",
    "hardware": "hardware",
    "unmeasured": "operations",
}
"""The infrastructure's causes, and the team that owns each."""
NONSPECIFIC_CAUSES = ("unknown", "hang", "straggler", "checkpoint")
"""Causes that may be the effect of another fault, which the job's own signals do not show."""
CONDITIONAL_RISKS = ("failover_overload",)
"""Risks that need a second fault to do harm. They are never critical, and explain no other symptom."""
LOCAL_KINDS = ("gpu", "port", "node")
LONGEST_LAG_S = 60
STOPPED_FROM_LOSS = 0.9
DOUBTFUL_BELOW = 0.5
"""The confidence of a cause that is inferred from a pattern, with every layer measured."""


class Recovery(NamedTuple):
    """The time from which a symptom is known to be over, and how it ended."""

    time: int
    phase: Phase


class Symptom(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    source: Literal["stall", "risk", "silence"]
    subject: str
    """The job, the risk's kind and place, or the node."""
    cause: str
    start: int
    end: int
    """When it was last seen."""
    ongoing: bool
    known_from: int = 0
    recovery: Recovery | None = msgspec.field(default=None, name="relief")
    summary: str = ""
    evidence: tuple[str, ...] = ()
    cluster: str | None = None
    gpus: int = 0

    part: Part | None = None
    nodes: tuple[str, ...] = ()
    """The culprits."""
    short_names: tuple[str, ...] = ()
    """Those of `nodes`, in the same order. If it is empty, their names are short already."""
    above: tuple[Part, ...] = ()
    """The parts that the culprits depend on, and that can have this cause."""

    risk: str | None = None
    owner: Owner | None = None
    critical: bool = False

    id: str | None = None
    """A stall's. Those of earlier releases have none."""
    attempt: int | None = None
    user: str | None = None
    hosts: tuple[str, ...] = ()
    """The short names of all the job's nodes."""
    loss: float = 0
    lost_gpu_s: float = 0
    confidence: float | None = None
    not_measured: tuple[str, ...] = ()
    aggressor: str | None = None
    chronic: bool = False
    """The job has always waited like this, and no part is shown to be at fault."""
    gaps_s: int = 0
    """If it stands for several relapses: the time between them."""

    @property
    def is_shared(self) -> bool:
        return self.part is not None and self.part.kind not in LOCAL_KINDS

    @property
    def is_infrastructure(self) -> bool:
        return self.cause in OWNERS and not self.chronic

    @property
    def is_stop(self) -> bool:
        return self.cause in ("hang", "idle") or self.loss >= STOPPED_FROM_LOSS

    @property
    def is_doubtful(self) -> bool:
        return self.cause == "unknown" or (self.confidence or 0) < DOUBTFUL_BELOW

    @property
    def culprits(self) -> set[str]:
        return set(self.short_names or self.nodes)

    @property
    def first_culprit(self) -> str:
        return (self.short_names or self.nodes)[0]

    @property
    def origin(self) -> Part:
        """Symptoms with the same origin count once when deciding whether a fault is widespread."""
        if self.part and self.is_shared:
            return self.part
        return Part("node", self.first_culprit) if self.part and self.nodes else Part("job", self.subject)

    def goes_on(self, now: int) -> bool:
        return self.ongoing and self.end >= now - LONGEST_LAG_S

    def is_over(self, now: int) -> bool:
        return self.recovery is not None and self.recovery.time <= now

    def as_of(self, now: int) -> "Symptom":
        """What was known of it then."""
        if self.end <= now:
            return self
        share = (now - self.start) / (self.end - self.start)
        return msgspec.structs.replace(self, end=now, ongoing=True, recovery=None, lost_gpu_s=self.lost_gpu_s * share)
