"""Reads DRA objects: slices list each node's GPUs, and claims say which of them a pod was given."""

from typing import NamedTuple

import msgspec

from stallscope_correlator.inputs.schedulers.kubernetes.gpu_sharing import mig_share
from stallscope_correlator.inputs.schedulers.kubernetes.informer import ResourceKind
from stallscope_correlator.inputs.schedulers.kubernetes.objects import ApiFields, ApiObject

DRIVER = "gpu.nvidia.com"
ASKED = {"gpu.nvidia.com": 1, "mig.nvidia.com": 1 / 7}
"""By device class. A slice's size is not known until it is given, so the smallest is assumed."""
VERSIONS = ("v1", "v1beta2", "v1beta1")


class _Attribute(ApiFields, frozen=True):
    string: str = ""


class _Device(ApiFields, frozen=True):
    name: str = ""
    attributes: dict[str, _Attribute] = msgspec.field(default_factory=dict)
    basic: "_Device | None" = None
    """Holds the attributes in v1beta1."""


class _Pool(ApiFields, frozen=True):
    name: str


class _SliceSpec(ApiFields, frozen=True):
    driver: str
    pool: _Pool
    node_name: str = ""
    devices: list[_Device] | None = None


class SliceObject(ApiObject, frozen=True):
    spec: _SliceSpec


class _Request(ApiFields, frozen=True):
    device_class_name: str = ""
    count: int = 1
    admin_access: bool | None = None
    exactly: "_Request | None" = None
    first_available: "tuple[_Request, ...]" = ()


class _Result(ApiFields, frozen=True):
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None


class _Devices(ApiFields, frozen=True):
    requests: list[_Request] | None = None
    results: list[_Result] | None = None


class _Listing(ApiFields, frozen=True):
    devices: _Devices = _Devices()


class _ClaimStatus(ApiFields, frozen=True):
    allocation: _Listing | None = None


class ClaimObject(ApiObject, frozen=True):
    spec: _Listing = _Listing()
    status: _ClaimStatus = _ClaimStatus()


class DraDevice(NamedTuple):
    key: str
    """`POOL/NAME`, because names repeat from node to node."""
    node: str
    uuid: str
    """Of the physical GPU."""
    share: float
    model: str | None


class ResourceClaim(NamedTuple):
    name: str
    asked: float
    given: tuple[str, ...] | None


def read_slice(sent: SliceObject, *_: object) -> list[DraDevice] | None:
    if sent.spec.driver != DRIVER:
        return None
    devices = []
    for each in sent.spec.devices or []:
        reported = {name: value.string for name, value in (each.basic or each).attributes.items()}
        uuid, model = reported.get("parentUUID") or reported.get("uuid", ""), reported.get("productName")
        share = mig_share(reported.get("profile", ""), model)
        devices.append(DraDevice(f"{sent.spec.pool.name}/{each.name}", sent.spec.node_name, uuid, share, model))
    return devices


def read_claim(sent: ClaimObject, before: ResourceClaim | None = None, *_: object) -> ResourceClaim:
    """An allocation is remembered after it is withdrawn, for a pod that comes and goes between two polls."""
    requests = [each.exactly or next(iter(each.first_available), each) for each in sent.spec.devices.requests or []]
    asked = sum(each.count * ASKED.get(each.device_class_name, 0) for each in requests if not each.admin_access)
    given = before.given if before else None
    if sent.status.allocation:
        results = [each for each in sent.status.allocation.devices.results or [] if not each.admin_access]
        given = tuple(f"{each.pool}/{each.device}" for each in results if each.driver == DRIVER)
    return ResourceClaim(f"{sent.metadata.namespace}/{sent.metadata.name}", asked, given)


def _paths(resource: str) -> tuple[str, ...]:
    return tuple(f"/apis/resource.k8s.io/{version}/{resource}" for version in VERSIONS)


SLICES: ResourceKind[SliceObject, list[DraDevice]] = ResourceKind(
    _paths("resourceslices"), SliceObject, read_slice, optional=True
)
CLAIMS: ResourceKind[ClaimObject, ResourceClaim] = ResourceKind(
    _paths("resourceclaims"), ClaimObject, read_claim, optional=True
)
