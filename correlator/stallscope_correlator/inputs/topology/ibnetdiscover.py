"""Parses the output of `ibnetdiscover`, with or without `--ports`."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from stallscope_collector.errors import UserError
from stallscope_correlator.inputs.topology import TopologyFile, cables
from stallscope_correlator.inputs.topology.cables import Cable

SIGNATURE = re.compile(r'^[ \t]{0,20}(?:(?:Switch|Ca)[ \t]*\d+[ \t]*"[SH]-|(?:SW|CA) +\d+ +\d+ 0x)', re.MULTILINE)
LANE_GBIT = {"SDR": 2.5, "DDR": 5, "QDR": 10, "FDR10": 10, "FDR": 14, "EDR": 25, "HDR": 50, "NDR": 100, "XDR": 200}
LONGEST_LINE = 500

_DEVICE = re.compile(r'(?:Switch|Ca|Rt)\s*\d+\s*"([SHR])-(\w+)"\s*#\s*"(.*)"')
_PORT = re.compile(r'\[(\d+)\](?:\[ext \d+\])?\s*"([SHR])-(\w+)"[^#]*#\s*"(.*)" lid \d+(?: (\d+)x(\w+))?')
_LISTED = re.compile(r"SW +\d+ +(\d+) 0x(\w+) +(\d+)x +(\S+) - (SW|CA) +\d+ +\d+ 0x(\w+) \( '(.*)' - '(.*)' \)")
_ADAPTER = re.compile(r"([\w.-]+) +(HCA-\d+|[a-z][a-z\d]*_?\d\w*)")
_MANAGED_SWITCH = re.compile(r"MF\d+;([^:]+):[^/]*/(?:U1|(.+))")


class _Link(NamedTuple):
    guid: str
    description: str
    port: str
    to_switch: bool
    peer_guid: str
    peer_description: str
    gbit: float | None


def read(text: str) -> TopologyFile:
    links = [link for link in _links(text) if "Aggregation Node" not in link.peer_description]
    described = {link.peer_guid: link.peer_description for link in links if link.to_switch}
    names = _switch_names(described | {link.guid: link.description for link in links})
    found = [
        Cable(names[link.guid], link.port, link.gbit, names[link.peer_guid])
        if link.to_switch
        else Cable(names[link.guid], link.port, link.gbit, None, *_owner(link.peer_description))
        for link in links
    ]
    layout = cables.layout(found, {name: f"0x{guid:0>16}" for guid, name in names.items()})
    if nameless := sum(not (cable.peer_switch or cable.node) for cable in found):
        layout.notes.append(f"{nameless} adapters do not name their host: run rdma-ndd on those hosts")
    return layout


def _links(text: str) -> Iterator[_Link]:
    """As seen from the switches. What adapters say only repeats it."""
    switch = None
    for number, whole in enumerate(text.splitlines(), start=1):
        line = whole.strip()[:LONGEST_LINE]
        if device := _DEVICE.match(line):
            switch = (device[2], device[3]) if device[1] == "S" else None
        elif switch and line.startswith("["):
            if not (port := _PORT.match(line)):
                raise UserError(f"line {number}: the port's line is cut short or damaged")
            if port[2] != "R":
                yield _Link(*switch, port[1], port[2] == "S", port[3], port[4], _gbit(port[5], port[6]))
        elif listed := _LISTED.match(line):
            own, guid, lanes, speed, kind, peer, description, peer_description = listed.groups()
            yield _Link(guid, description, own, kind == "SW", peer, peer_description, _gbit(lanes, speed))


def _gbit(lanes: str | None, speed: str | None) -> float | None:
    return int(lanes) * LANE_GBIT[speed] if lanes and speed in LANE_GBIT else None


def _switch_names(descriptions: dict[str, str]) -> dict[str, str]:
    """Unmanaged switches all have their maker's description, so they go by their GUIDs."""
    names = {}
    for guid, description in descriptions.items():
        managed = _MANAGED_SWITCH.fullmatch(description.strip())
        names[guid] = "/".join(filter(None, managed.groups())) if managed else description.strip()
    uses = Counter(names.values())
    return {
        guid: name if name and uses[name] == 1 and "Mellanox Technologies" not in name else f"0x{guid:0>16}"
        for guid, name in names.items()
    }


def _owner(description: str) -> tuple[str | None, str | None]:
    found = _ADAPTER.fullmatch(description.strip())
    return (found[1], found[2]) if found and not found[1].startswith("localhost") else (None, None)
