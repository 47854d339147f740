"""From a job's cause to the part at fault, by looking at the whole fleet.

A finding may name a `Trail`: a column of one of the queries in `devices/`, which is high on each device that has the
trouble. The culprit is the smallest part that those devices share and sound ones do not. The queries in `alarms/` ask
the parts themselves.
"""

import msgspec

from stallscope_correlator.analysis.attribution.causes import Finding


class Inquiry(msgspec.Struct):
    finding: Finding
    began: int
    until: int


class Blame(msgspec.Struct):
    kind: str | None = None
    part: str | None = None
    nodes: list[str] = []
    """The job's nodes that have the trouble."""
    votes: float = 1
    """Against other inquiries into the same stall. Trouble spreads, so a wider finding counts for more."""
    origin: str | None = None
    """What the part itself shows."""
    evidence: list[str] = []
    aggressor: str | None = None

    @property
    def is_shared(self) -> bool:
        return self.kind not in (None, "gpu", "port", "node")
