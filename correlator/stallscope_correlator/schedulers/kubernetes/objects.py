"""The fields that are read of the API's objects. The decoder skips all others, such as commands and environments."""

from datetime import datetime

import msgspec


class Fields(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class Owner(Fields, frozen=True):
    kind: str
    name: str
    uid: str
    controller: bool = False


class Metadata(Fields, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Owner] = []


class ApiObject(Fields, frozen=True):
    metadata: Metadata


class Condition(Fields, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class Resources(Fields, frozen=True):
    limits: dict[str, str | float] = {}


class Container(Fields, frozen=True):
    resources: Resources = Resources()
    restart_policy: str = ""


class ClaimReference(Fields, frozen=True):
    resource_claim_name: str | None = None


class PodSpec(Fields, frozen=True):
    node_name: str = ""
    containers: list[Container] = []
    init_containers: list[Container] = []
    resource_claims: list[ClaimReference] = []


class Termination(Fields, frozen=True):
    exit_code: int = 0
    reason: str = ""
    finished_at: datetime | None = None


class ContainerState(Fields, frozen=True):
    terminated: Termination | None = None


class ContainerStatus(Fields, frozen=True):
    state: ContainerState = ContainerState()


class PodStatus(Fields, frozen=True):
    phase: str = ""
    reason: str = ""
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []
    resource_claim_statuses: list[ClaimReference] = []


class PodObject(ApiObject, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class NodeSpec(Fields, frozen=True):
    unschedulable: bool = False


class NodeStatus(Fields, frozen=True):
    capacity: dict[str, str] = {}
    conditions: list[Condition] = []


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
