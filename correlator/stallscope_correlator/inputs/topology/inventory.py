"""Turns an inventory's rows into wiring: each node's rack, feeds, cooling loop, BMC and switches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing import hosts
from stallscope_correlator.common.records.wiring import PartKind, SharedPart
from stallscope_correlator.inputs.topology import SWITCHES, RackFeed, TopologyFile
from stallscope_correlator.inputs.topology.inventory_rows import InventoryRow

_SIDES = {"feed_a": "A", "feed_b": "B", "feed": None}
_NETBOX_SIDES = {"primary": "A", "redundant": "B"}
_NOT_NODES = re.compile(r"switch|router|pdu|panel|leaf|spine|firewall|console|\b(ups|cdu|tor)\b", re.IGNORECASE)
_PLAIN_KINDS: tuple[PartKind, ...] = ("rack", "cooling_loop", "rail", "block")


def read(listed: Iterable[InventoryRow]) -> TopologyFile:
    kept = [row for row in listed if not _NOT_NODES.search(row.cells.get("role", ""))]
    rows = [row for row in kept if "power_panel" not in row.cells]
    for role, parent in ("rack", "site"), ("rack", "location"), ("spine", "core"), ("leaf", "spine"):
        _tell_apart(rows, role, parent)
    layout, racks = TopologyFile(), dict[str, str | None]()
    panels = {(row.cells.get("site"), row.cells["power_panel"]) for row in kept if "power_panel" in row.cells}
    by_site = len(panels) > len({panel for _, panel in panels})
    for row in kept:
        try:
            if "power_panel" in row.cells:
                _netbox_feed(layout, row, by_site)
            else:
                _nodes(layout, row, racks)
        except UserError as error:
            raise UserError(f"{row.place}: {error}") from None
    if any(racks.values()) and (rackless := [node for node, rack in racks.items() if not rack]):
        layout.notes.append(f"no rack is given for {hostlist.compress(rackless)[:200]}")
    return layout


def _tell_apart(rows: Sequence[InventoryRow], role: str, parent: str) -> None:
    """One name under two parents is two parts, unless their nodes are the same. All are then `PARENT/NAME`."""
    both = [row.cells for row in rows if role in row.cells and parent in row.cells]
    above: dict[tuple[str, str], set[str]] = defaultdict(set)
    for cells in both:
        above[cells[role], cells.get("nodes", "")].add(cells[parent])
    placed = {(name, frozenset(parents)) for (name, _), parents in above.items()}
    if len(placed) > len({name for name, _ in placed}):
        for cells in both:
            if len(_names(cells[parent])) == 1 or role == "rack":
                names = _names(cells[role]) if role in SWITCHES else [cells[role]]
                cells[role] = ";".join(f"{cells[parent]}/{name}" for name in names)


def _nodes(layout: TopologyFile, row: InventoryRow, racks: dict[str, str | None]) -> None:
    cells, nodes = row.cells, _hosts(layout, row)
    rack = [cells["rack"]] if "rack" in cells else []
    parts: list[tuple[PartKind, str, str | None]] = [
        (kind, cells[kind], None) for kind in _PLAIN_KINDS if kind in cells
    ]
    for kind, part, _ in parts:
        _describe(layout, kind, part, rack * (kind == "cooling_loop"), row.watts.get(f"{kind}_w"))
    for role, side in _SIDES.items():
        if role in cells:
            parts.append(("feed", cells[role], side))
            _describe(layout, "feed", cells[role], rack, row.watts.get(f"{role}_w") or row.watts.get("feed_w"))
    tiers = [(kind, _names(cells[kind])) for kind in SWITCHES if kind in cells]
    for (kind, switches), (_, above) in zip(tiers, [*tiers[1:], (None, [])], strict=False):
        for switch in switches:
            parts.append((kind, switch, None))
            _describe(layout, kind, switch, above)
    for node, bmc in zip(nodes, _bmcs(cells.get("bmc"), nodes), strict=True):
        racks[node] = racks.get(node) or cells.get("rack")
        if rack and racks[node] != rack[0]:
            raise UserError(f"{node} is in rack {rack[0]} here, and in rack {racks[node]} above")
        for part_of_node in parts:
            layout.wire(node, *part_of_node)
        if bmc:
            layout.wire(node, "bmc", bmc)


def _hosts(layout: TopologyFile, row: InventoryRow) -> Sequence[str]:
    """A list of devices with roles also has switches and PDUs, whose names need not be host names."""
    try:
        return hosts.checked(row.cells.get("nodes", ""))
    except ValueError as error:
        if "role" not in row.cells:
            raise UserError(str(error)) from None
        layout.notes.append(f"{row.place} was skipped: {error}")
        return ()


def _netbox_feed(layout: TopologyFile, row: InventoryRow, by_site: bool) -> None:
    """A row of NetBox's list of power feeds. A name is unique only within its panel, and a panel within its site."""
    cells, site = row.cells, row.cells.get("site")
    if "nodes" in cells and (rack := cells.get("rack")):
        feed = "/".join(filter(None, [site if by_site else None, cells["power_panel"], cells["nodes"]]))
        _describe(layout, "feed", feed, [rack], row.watts.get("feed_w"))
        layout.rack_feeds.add(RackFeed(site, rack, feed, _NETBOX_SIDES.get(cells.get("type", "").lower())))


def _describe(layout: TopologyFile, kind: PartKind, name: str, parents: list[str], rated_w: int | None = None) -> None:
    part = layout.parts.get((kind, name)) or SharedPart(kind=kind, part=name)
    if rated_w and part.rated_w and rated_w != part.rated_w:
        raise UserError(f"{kind} {name} is rated {rated_w} W here, and {part.rated_w} W above")
    layout.describe(
        replace(part, parents=sorted({*(part.parents or ()), *parents}) or None, rated_w=rated_w or part.rated_w)
    )


def _names(cell: str) -> list[str]:
    """A switch's name may hold blanks, which in a host list would split it."""
    return [name.replace("\0", " ") for name in hostlist.expand(re.sub(r"\s*[,;]\s*", ",", cell).replace(" ", "\0"))]


def _bmcs(cell: str | None, nodes: Sequence[str]) -> Sequence[str | None]:
    if cell is None or not nodes:
        return [None] * len(nodes)
    if "{node}" in cell:
        return [cell.replace("{node}", node) for node in nodes]
    if len(bmcs := _names(re.sub(r"/\d{1,3}$", "", cell))) != len(nodes):
        raise UserError(
            f"{len(nodes)} nodes have {len(bmcs)} BMCs: list as many, or write a pattern as in {{node}}-bmc"
        )
    return bmcs
