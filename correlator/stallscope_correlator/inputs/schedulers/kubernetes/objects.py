"""The fields that are read of the API's objects. The decoder skips all others, such as commands and environments."""

from datetime import datetime

import msgspec


class ApiFields(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class OwnerReference(ApiFields, frozen=True):
    kind: str
    name: str
    uid: str
    controller: bool = False


class Metadata(ApiFields, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[OwnerReference] = []


class ApiObject(ApiFields, frozen=True):
    metadata: Metadata


class StatusCondition(ApiFields, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Resources(ApiFields, frozen=True):
    limits: dict[str, str | float] = {}


class Container(ApiFields, frozen=True):
    resources: Resources = Resources()
    restart_policy: str = ""


class ClaimReference(ApiFields, frozen=True):
    resource_claim_name: str | None = None


class PodSpec(ApiFields, frozen=True):
    node_name: str = ""
    containers: list[Container] = []
    init_containers: list[Container] = []
    resource_claims: list[ClaimReference] = []


class Termination(ApiFields, frozen=True):
    exit_code: int = 0
    reason: str = ""
    finished_at: datetime | None = None


class ContainerState(ApiFields, frozen=True):
    terminated: Termination | None = None


class ContainerStatus(ApiFields, frozen=True):
    state: ContainerState = ContainerState()


class PodStatus(ApiFields, frozen=True):
    phase: str = ""
    reason: str = ""
    conditions: list[StatusCondition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []
    resource_claim_statuses: list[ClaimReference] = []


class PodObject(ApiObject, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class Taint(ApiFields, frozen=True):
    key: str


class NodeSpec(ApiFields, frozen=True):
    unschedulable: bool = False
    taints: list[Taint] = []


class NodeStatus(ApiFields, frozen=True):
    capacity: dict[str, str] = {}
    conditions: list[StatusCondition] = []


class NodeObject(ApiObject, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


def seconds(moment: datetime | None) -> int:
    """Zero if it is not given."""
    return int(moment.timestamp()) if moment else 0


def number(text: str | float | None) -> float:
    """A count, or what a user wrote in an annotation. Zero if it is neither. The API writes 2000 as `2k`."""
    try:
        value = float(str(text).replace("k", "e3"))
    except ValueError:
        return 0
    return value if 0 < value < 1e9 else 0
