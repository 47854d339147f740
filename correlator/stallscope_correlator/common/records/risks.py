"""What may cost GPU time next, and what each node is fitted with. Both outlive the telemetry that they come from."""

from typing import ClassVar, Literal

from stallscope_correlator.common.records import Record

Severity = Literal["warning", "critical"]
Owner = Literal["hardware", "fabric", "storage", "facilities", "operations"]


class Risk(Record, frozen=True, kw_only=True):
    """One episode of one risk on one part. It ends at the start of the healthy period that cleared it."""

    table: ClassVar = "risks"
    key: ClassVar = ("kind", "part", "node", "device", "start_time")

    kind: str
    part_kind: str
    part: str
    node: str | None
    """None for a part that nodes share."""
    device: str | None = None
    """Which of the part's drives, supplies or sensors. For a job, its workload on the node."""
    severity: Severity
    """The worst that it has been."""
    owner: Owner
    summary: str
    evidence: list[str]


class Version(Record, frozen=True, kw_only=True):
    """A piece of software or hardware, until another is seen in its place."""

    table: ClassVar = "versions"
    key: ClassVar = ("node", "what", "device", "start_time")

    node: str
    what: str
    device: str | None
    """A PCI address or a driver's name. None for what the whole node has one of."""
    value: str
    serial: str | None = None
    """Of a GPU, whose `value` is its UUID."""


RECORDS = Risk, Version
