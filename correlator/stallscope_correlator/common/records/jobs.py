"""Records of job attempts, and of the GPUs that each was given."""

from typing import ClassVar, Literal

from stallscope_correlator.common.records import Record

JobState = Literal[
    "pending",
    "running",
    "suspended",
    "completed",
    "failed",
    "cancelled",
    "timeout",
    "out_of_memory",
    "node_fail",
    "preempted",
    "requeued",
    "unknown",
]


class Job(Record, frozen=True, kw_only=True, gc=False):
    """One attempt at a job. Its start and end are facts, never the scheduler's forecasts."""

    table: ClassVar = "jobs"
    key: ClassVar = ("cluster", "job", "attempt")
    anchor: ClassVar = "attempt"

    cluster: str
    job: str
    """Slurm's raw id, or `NAMESPACE/NAME`."""
    attempt: int
    """The Unix second at which it was submitted, or else started. It tells requeues and reused ids apart."""
    state: JobState
    shown_as: str | None = None
    """What the scheduler calls it, if that differs: `3_0` for an array task, `4+1` for a heterogeneous part."""
    name: str | None = None
    kind: Literal["batch", "service", "interactive"] | None = None
    owner: str | None = None
    team: str | None = None
    partition: str | None = None
    reason: str | None = None
    """Why it waits, or why it ended."""
    exit_code: int | None = None
    exit_signal: int | None = None
    submit_time: int | None = None
    seen_time: int | None = None
    """While it has no end: when it was last known to be there. It counts up to then."""
    gpus: float | None = None
    """Physical GPUs, held or asked for. A slice or shard is its share of one."""
    gpu_model: str | None = None
    node_count: int | None = None
    qos: str | None = None
    """Slurm's quality of service."""
    uncounted_nodes: list[str] | None = None
    """Where it ran, if its record does not say how many GPUs it held there. It means nothing once `gpus` is known."""


class Grant(Record, frozen=True, kw_only=True, gc=False):
    """The GPUs that one attempt holds on one node, until it ends or is suspended. They add up to allocated time."""

    table: ClassVar = "grants"
    key: ClassVar = ("cluster", "job", "attempt", "node", "pod", "resumed_time")
    anchor: ClassVar = "attempt"
    steers_analysis: ClassVar = True

    cluster: str
    job: str
    attempt: int
    node: str | None
    """None where the records do not say."""
    pod: str | None = None
    """The pod's UID."""
    gpus: float
    """Physical GPUs, as in `Job`."""
    workload: str | None = None
    """What its cgroup is called, if not by the job's id: a SLUID, or `pod-UID`."""
    gpu_indexes: list[int] | None = None
    """Slurm's indexes of the physical GPUs."""
    gpu_uuids: list[str] | None = None
    """Where the scheduler knows them."""
    resumed_time: int | None = None
    """Its start, if it follows a suspension."""
    pod_name: str | None = None
    """`NAMESPACE/POD`, by which exporters know the pod."""


RECORDS = Job, Grant
