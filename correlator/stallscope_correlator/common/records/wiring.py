"""Records of the topology: which switches, racks, feeds and loops each node depends on."""

from typing import ClassVar, Literal

from stallscope_correlator.common.records import Record

PartKind = Literal["leaf", "rail", "spine", "core", "block", "rack", "feed", "cooling_loop", "bmc"]


class Wiring(Record, frozen=True, kw_only=True):
    """One node's dependence on one part, at whatever distance."""

    table: ClassVar = "wiring"
    key: ClassVar = ("source", "node", "kind", "part", "via", "start_time")

    node: str
    kind: PartKind
    part: str
    """A switch is named as in `switch_port`; a feed `TARGET` or `TARGET/CIRCUIT`; a loop `TARGET` or `TARGET/LOOP`."""
    via: str | None = None
    """The node's port, such as `mlx5_0`; or `A` or `B` for a feed."""
    source: str = "unstated"
    """Its origin, such as `file:racks.csv` or `kubernetes:CLUSTER`. Each source restates only its own records."""


class SharedPart(Record, frozen=True, kw_only=True):
    """What a part is built to carry, and where it stands."""

    table: ClassVar = "parts"
    key: ClassVar = ("source", "kind", "part", "start_time")

    kind: PartKind
    part: str
    parents: list[str] | None = None
    """The switches above a switch; the rack of a feed or loop."""
    rated_w: int | None = None
    downlink_gbit: float | None = None
    uplink_gbit: float | None = None
    uplink_ports: list[str] | None = None
    """As in `switch_port`."""
    uplink_switches: list[str] | None = None
    """Where each of those ports leads."""
    guid: str | None = None
    """An InfiniBand switch's node GUID, which is its name in `switch_port` when UFM reports it."""
    source: str = "unstated"
    """As in `Wiring`."""


RECORDS = Wiring, SharedPart
