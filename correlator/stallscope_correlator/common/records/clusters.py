"""Records of followed clusters: the status of each scheduler, its nodes' states and its reservations."""

from typing import ClassVar, Literal

from stallscope_correlator.common.records import Record

SIMULATED = "simulated"
"""The name of the simulator's cluster. Whatever shows its data says so."""


class ClusterState(Record, frozen=True, kw_only=True):
    """A scheduler that is followed, from the first poll on."""

    table: ClassVar = "clusters"
    key: ClassVar = ("cluster",)

    cluster: str
    scheduler: str
    status: Literal["ok", "failing"]
    detail: str | None = None
    seen_time: int | None = None
    """When it last answered."""


class NodeState(Record, frozen=True, kw_only=True):
    """A node's state. A change to any field begins a new record."""

    table: ClassVar = "node_states"
    key: ClassVar = ("cluster", "node", "start_time")

    cluster: str
    node: str
    state: Literal["available", "drained", "down"]
    """`drained` takes no new jobs, though some may still run there. A cordoned node is `drained`."""
    reason: str | None = None
    gpus: float | None = None
    """Physical GPUs."""
    gpu_model: str | None = None
    partitions: list[str] | None = None
    shown_as: str | None = None
    """Slurm's name for a node that is a pod on this host."""


class Reservation(Record, frozen=True, kw_only=True):
    """Reserved nodes. Its end is the planned one, until it is deleted."""

    table: ClassVar = "reservations"
    key: ClassVar = ("cluster", "name", "start_time")

    cluster: str
    name: str
    nodes: list[str]
    maintenance: bool


RECORDS = ClusterState, NodeState, Reservation
