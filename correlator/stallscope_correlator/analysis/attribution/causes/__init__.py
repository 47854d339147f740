"""One file per cause. Its `RULES` are functions that take a `Window` and return a `Finding` or None.
Its `STANDING`, if any, do the same for a job that runs at its own normal, by comparing its devices with each other.

The highest score leads. Scores say how directly the evidence ties the loss to this job:
about 0.9 for what the device itself reports, 0.8 for the job's own waiting, 0.7 for what its node shares with others,
and 0.5 or less for what is inferred from the pattern alone.
"""

import msgspec

BRIEF_S = 3
WITNESSED_S = 4
INFERRED_S = 10
PATTERN_ONLY = 0.5


CLOCKS, CPUS, NETWORK = ("heat and power",), ("CPUs and memory",), ("network",)
HOST = ("storage", *CPUS)
FABRIC = ("leaf", "rail", "spine", "core")


class Trail(msgspec.Struct):
    """How to follow a finding across the fleet."""

    family: str
    gauge: str
    """A query in `blame/devices/`, and its column that is high on a device with this trouble."""
    kinds: tuple[str, ...] = ()
    """The kinds of shared part that can cause it."""
    normal: float = 0


class Finding(msgspec.Struct):
    cause: str
    score: float
    summary: str
    evidence: list[str]
    suspect: str | None = None
    """The node, or `GPU 3 on NODE`, at which the job's own signals point."""
    shortest_s: int = WITNESSED_S
    """How long the loss must last before this finding is reported."""
    doubt: float = 0
    """Taken off the score to give the confidence, for a finding that outranks a rival on thin evidence."""
    trail: Trail | None = None
    rules_out: tuple[str, ...] = ()
    """The layers in `sight.py` that would look just the same, were they not measured and sound."""
    loss: float = 0
    """Only from `STANDING`: the share of progress that the fault is reckoned to cost."""
    outlasts: tuple[str, ...] = ()
    """Causes that cannot produce its pattern. If one of them comes on top, that is a second fault."""
    fatal: bool = False
    """The fault may be over in an instant, and leave the job stopped."""

    @property
    def is_inferred(self) -> bool:
        return self.shortest_s > WITNESSED_S

    @property
    def is_weak(self) -> bool:
        return self.score < PATTERN_ONLY
