"""Loads the stored topology as it was at one time, with the nodes that it, the agents or the schedulers lack."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from stallscope_correlator.common.records.wiring import PartKind, SharedPart, Wiring
from stallscope_correlator.store import database, query, records
from stallscope_correlator.store.database import Snapshot

MOUNTS_WITHIN_S = 3600

_MISSING = database.sql_file(__package__, "missing")
_MOUNTS = """
SELECT file_system, server, list(DISTINCT node ORDER BY node)
FROM mount_over(to_timestamp({first}), to_timestamp({last})) GROUP BY ALL ORDER BY ALL
"""


class TopologyPart(msgspec.Struct):
    kind: PartKind
    part: str
    nodes: list[str]
    parents: list[str]
    rated_w: int | None
    downlink_gbit: float | None
    uplink_gbit: float | None
    oversubscription: float | None
    via: list[str]
    sources: list[str]


class MountClients(msgspec.Struct):
    file_system: str
    server: str | None
    nodes: list[str]


class MissingNodes(msgspec.Struct):
    """The nodes that each side lacks and another knows. None where that side knows no node at all."""

    topology: list[str] | None
    agent: list[str] | None
    scheduler: list[str] | None


class TopologySnapshot(msgspec.Struct):
    time: int
    parts: list[TopologyPart]
    mounts: list[MountClients]
    missing: MissingNodes


def topology_at(snapshot: Snapshot, at: int, hosts: Sequence[str] = ()) -> TopologySnapshot:
    """`hosts` limits which nodes can be missing."""
    last = min(at, max(snapshot.manifest.latest.values(), default=at))
    with database.connect() as views:
        query.define(views, snapshot, _MISSING + _MOUNTS)
        mounts = [
            MountClients(*row)
            for row in views.execute(_MOUNTS.format(first=last - MOUNTS_WITHIN_S, last=last)).fetchall()
        ]
        known = views.execute(_MISSING, {"at": at, "agents": list(snapshot.manifest.latest), "hosts": hosts}).fetchall()
    lacking = {
        side: sorted(node for node, sides in known if side not in sides) for side in MissingNodes.__struct_fields__
    }
    missing = MissingNodes(**{side: nodes if len(nodes) < len(known) else None for side, nodes in lacking.items()})
    return TopologySnapshot(at, _parts(snapshot, at), mounts, missing)


def _parts(snapshot: Snapshot, at: int) -> list[TopologyPart]:
    wired: dict[tuple[PartKind, str], list[Wiring]] = defaultdict(list)
    described: dict[tuple[PartKind, str], list[SharedPart]] = defaultdict(list)
    for wiring in records.active(snapshot, Wiring, at):
        if (wiring.start_time or 0) <= at:
            wired[wiring.kind, wiring.part].append(wiring)
    for part in records.active(snapshot, SharedPart, at):
        if (part.start_time or 0) <= at:
            described[part.kind, part.part].append(part)
    return [_part(*key, wired[key], described[key]) for key in sorted({*wired, *described})]


def _part(kind: PartKind, name: str, wired: list[Wiring], described: list[SharedPart]) -> TopologyPart:
    """Several sources may each know something of one part."""
    down, up = next(((each.downlink_gbit, each.uplink_gbit) for each in described if each.downlink_gbit), (None, None))
    return TopologyPart(
        kind=kind,
        part=name,
        nodes=sorted({each.node for each in wired}),
        parents=sorted({parent for each in described for parent in each.parents or ()}),
        rated_w=min((each.rated_w for each in described if each.rated_w), default=None),
        downlink_gbit=down,
        uplink_gbit=up,
        oversubscription=round(down / up, 3) if down and up else None,
        via=sorted({each.via for each in wired if each.via}),
        sources=sorted({each.source for each in wired} | {each.source for each in described}),
    )
