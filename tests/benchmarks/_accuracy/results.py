"""What the truth and the analysis said of one simulated run."""

from collections import Counter
from dataclasses import dataclass, field

from tests.benchmarks._accuracy.cases import Case
from tests.benchmarks._accuracy.true_ledger import TrueLedger
from tests.support.truth import Truth


@dataclass(frozen=True)
class Verdict:
    """A stall, or a baseline's alert, which has no job."""

    job: str | None
    cause: str
    part_kind: str | None
    part: str | None
    start: float
    end: float
    detected: float
    culprits: list[str] = field(default_factory=list)
    lost_fraction: float | None = None
    aggressor: str | None = None
    not_measured: list[str] = field(default_factory=list)
    summary: str = ""
    chronic: bool = False


@dataclass(frozen=True)
class IncidentOfJob:
    """One job's part in an incident that the correlator opened. An incident about a risk has no job."""

    incident: str
    severity: str
    cause: str
    job: str | None
    start: float
    end: float
    summary: str = ""


@dataclass
class Outcome:
    case: Case
    view: str
    setting: str = ""
    node_days: float = 0
    gpu_seconds: int = 0
    jobs: dict[str, str] = field(default_factory=dict)
    """Each job's shape and size, in words."""
    on_demand: set[str] = field(default_factory=set)
    """Notebooks and servers, whose idleness is no fault."""
    truths: list[Truth] = field(default_factory=list)
    can_be_shown: bool = True
    """Whether its view has what it takes to show each fault."""
    ledger: TrueLedger = field(default_factory=TrueLedger)
    job_nodes: dict[str, set[str]] = field(default_factory=dict)
    stalls: list[Verdict] = field(default_factory=list)
    incidents: list[IncidentOfJob] = field(default_factory=list)
    alerts: list[Verdict] = field(default_factory=list)
    booked: Counter = field(default_factory=Counter)
    """GPU-seconds by job and state."""
    simulating_s: float = 0
    analysing_s: float = 0
