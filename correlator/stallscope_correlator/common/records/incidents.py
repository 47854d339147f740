"""Records of incidents, their jobs, their notifications, and planned work."""

from typing import ClassVar, Literal

from stallscope_correlator.common.records import Record

Severity = Literal["notice", "warning", "critical"]
Owner = Literal["hardware", "fabric", "storage", "facilities", "operations", "user"]
Phase = Literal["ongoing", "recovering", "unseen", "recovered", "jobs_ended", "withdrawn", "merged", "closed"]
Size = Literal["small", "medium", "large"]
Hold = Literal["drained", "planned", "silenced", "backfill"]


class Incident(Record, frozen=True, kw_only=True):
    """The stalls, risks and silences that share one cause. Its id, start and detection never change."""

    table: ClassVar = "incidents"
    key: ClassVar = ("id", "start_time")

    id: str
    phase: Phase
    """While open: `ongoing`, `recovering`, or `unseen` if its telemetry stopped. The others say why it ended."""
    severity: Severity
    """The worst that it has been, until only a risk remains. A `notice` is for a job's user."""
    size: Size | None = None
    """By its GPUs: up to 8, fewer than `critical_gpus`, or more."""
    chronic: bool | None = None
    """Whether it is a job's lasting wait, for which no part is shown to be at fault."""
    owner: Owner
    cause: str
    """A state of the ledger. `unmeasured` is a loss of telemetry. Or `overload`, which loses no GPU time."""
    summary: str
    confidence: float | None = None
    """Of the leading stall's cause. None where a part reported its own fault."""
    cluster: str | None = None
    part_kind: str | None = None
    part: str | None = None
    nodes: list[str]
    """Those that have the trouble, as opposed to those that only wait for them."""
    gpus: int
    jobs: int
    lost_gpu_seconds: float
    losing_gpus: float | None = None
    """How many GPUs' worth of work it was losing at `seen_time`."""
    risks: list[str]
    """The kinds of risk that belong to it."""
    aggressor: str | None = None
    evidence: list[str]
    ruled_out: list[str]
    """Causes whose signals were measured, and explain less."""
    not_measured: list[str]
    held: Literal[Hold, ""] | None = None
    """Why no alert fires for it."""
    merged_into: str | None = None
    detected_time: int
    notified_time: int | None = None
    seen_time: int
    """When the trouble was last seen."""

    @property
    def losing_gpus_now(self) -> float:
        return self.losing_gpus or 0 if self.phase == "ongoing" else 0

    @property
    def is_one_jobs_own(self) -> bool:
        """It may be on-call's all the same, because of its cost."""
        return self.owner == "user" or (self.owner == "operations" and self.jobs == 1 and self.cause != "unmeasured")


class IncidentJob(Record, frozen=True, kw_only=True):
    """One attempt that an incident stalled. Its start and end are the incident's."""

    table: ClassVar = "incident_jobs"
    key: ClassVar = ("incident", "cluster", "job", "attempt", "start_time")

    incident: str
    cluster: str | None
    job: str
    attempt: int | None
    gpus: int
    lost_gpu_seconds: float
    stalled_seconds: int | None = None
    first_time: int
    last_time: int
    """From its first stalled second in the incident to its last."""


class Notification(Record, frozen=True, kw_only=True):
    """What was sent, or would have been to a destination. It starts and ends in one second, and is never changed."""

    table: ClassVar = "notifications"
    key: ClassVar = ("incident", "severity", "status", "start_time")

    incident: str
    status: Literal["firing", "resolved"]
    severity: Severity
    """It and the fields down to `user` are the alert's labels. They stay as they were when it began to fire."""
    owner: Owner
    cause: str
    cluster: str | None = None
    part: str | None = None
    node: str | None = None
    """The culprit's short name, if it is one node."""
    size: Size | None = None
    user: str | None = None
    """For a fault of one job: whose job it is."""
    summary: str
    live: bool
    """False for one that was worked out from history, which is never sent."""


class PlannedWork(Record, frozen=True, kw_only=True):
    """A part that is being worked on. Its end is the planned one, until it is cut short."""

    table: ClassVar = "planned_work"
    key: ClassVar = ("kind", "part", "start_time")

    kind: Literal["node", "switch", "mount", "feed"]
    part: str
    reason: str | None = None


RECORDS = Incident, IncidentJob, Notification, PlannedWork
