"""Works out leaves, spines, rails and capacities from a list of cables."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from stallscope_correlator.common.records.wiring import SharedPart
from stallscope_correlator.inputs.topology import SWITCHES, TopologyFile

RAIL_PURITY = 0.75
"""The share of a leaf's nodes that must use the same adapter. A few are always miscabled, or are not GPU nodes."""


class Cable(NamedTuple):
    """One port of a switch, and what is at its other end."""

    switch: str
    port: str
    gbit: float | None = None
    peer_switch: str | None = None
    node: str | None = None
    """None too for an adapter that does not say whose it is."""
    adapter: str | None = None

    @property
    def device(self) -> str | None:
        """The adapter's name on its node. `HCA-3` only counts adapters, in an order that the fabric does not show."""
        return None if (self.adapter or "").startswith("HCA-") else self.adapter


def layout(cables: Collection[Cable], guids: Mapping[str, str] | None = None) -> TopologyFile:
    ports: dict[str, list[Cable]] = defaultdict(list)
    for cable in cables:
        ports[cable.switch].append(cable)
    peers = _peers(cables)
    levels = _levels(Counter(cable.switch for cable in cables if not cable.peer_switch), peers)
    parents = {switch: {peer for peer in peers[switch] if levels[peer] > level} for switch, level in levels.items()}
    rails = _rails([cable for cable in cables if cable.node and levels[cable.switch] == 0])

    found = TopologyFile()
    for switch, level in levels.items():
        up = [cable for cable in ports[switch] if cable.peer_switch in parents[switch]]
        up.sort(key=lambda cable: (len(cable.port), cable.port))
        down = [cable for cable in ports[switch] if not cable.peer_switch or levels[cable.peer_switch] < level]
        part = SharedPart(
            kind=SWITCHES[min(level, 2)],
            part=switch,
            parents=sorted(parents[switch]) or None,
            downlink_gbit=_total(down),
            uplink_gbit=_total(up),
            uplink_ports=[cable.port for cable in up] or None,
            uplink_switches=[cable.peer_switch for cable in up if cable.peer_switch] or None,
            guid=(guids or {}).get(switch),
        )
        found.describe(part)
        above = ancestors(switch, parents)
        for cable in ports[switch]:
            if cable.node:
                found.wire(cable.node, part.kind, switch, cable.device)
                for ancestor in above:
                    found.wire(cable.node, SWITCHES[min(levels[ancestor], 2)], ancestor)
                if switch in rails:
                    found.wire(cable.node, "rail", rails[switch], cable.device)
    return found


def ancestors(switch: str, parents: Mapping[str, Collection[str]]) -> set[str]:
    above, next_up = set[str](), set(parents.get(switch, ()))
    while next_up:
        above |= next_up
        next_up = {parent for each in next_up for parent in parents.get(each, ())} - above
    return above


def _peers(cables: Collection[Cable]) -> dict[str, set[str]]:
    peers = defaultdict(set)
    for cable in cables:
        if cable.peer_switch:
            peers[cable.switch].add(cable.peer_switch)
            peers[cable.peer_switch].add(cable.switch)
    return peers


def _levels(adapters: Counter[str], peers: Mapping[str, set[str]]) -> dict[str, int]:
    """Hops from the nearest leaf. A spine stays one though a management host is plugged into it."""
    fuller = {switch: sum(adapters[peer] > adapters[switch] for peer in peers[switch]) for switch in adapters}
    tier = {switch for switch in adapters if fuller[switch] < max(2, len(peers[switch]) / 2)}
    levels: dict[str, int] = {}
    while tier:
        levels |= dict.fromkeys(tier, max(levels.values(), default=-1) + 1)
        tier = {peer for switch in tier for peer in peers[switch]} - levels.keys()
    return dict.fromkeys(peers, 0) | levels


def _rails(cables: Collection[Cable]) -> dict[str, str]:
    """Each leaf's rail, where nodes spread their adapters over leaves and each leaf takes the same one of all."""
    positions: dict[str, Counter[str]] = defaultdict(Counter)
    for cable in cables:
        positions[cable.switch][_position(cable.adapter or "")] += 1
    rails = {}
    for leaf, counts in positions.items():
        [(position, count)] = counts.most_common(1)
        if count > 1 and count >= RAIL_PURITY * counts.total():
            rails[leaf] = f"rail-{position}"
    touched = Counter(node for node, _ in {(each.node, rails[each.switch]) for each in cables if each.switch in rails})
    return rails if any(count > 1 for count in touched.values()) else {}


def _position(adapter: str) -> str:
    """One fabric may call the same adapter `mlx5_0` on some nodes and `HCA-1` on others."""
    if found := re.fullmatch(r"(HCA-|mlx\d_)(\d{1,3})", adapter):
        return str(int(found[2]) - (found[1] == "HCA-"))
    return adapter


def _total(cables: Collection[Cable]) -> float | None:
    speeds = [cable.gbit for cable in cables if cable.gbit]
    return float(sum(speeds)) if speeds and len(speeds) == len(cables) else None
