"""Parses the output of `lldpctl -f keyvalue`: of one node, or of many with `NODE: ` before each line, from pdsh."""

import re
from collections import defaultdict

from stallscope_collector import hostlist
from stallscope_correlator.inputs.topology import TopologyFile, cables
from stallscope_correlator.inputs.topology.cables import Cable

SIGNATURE = re.compile(r"^(?:(\S+): +)?lldp\.([^=\s]{1,40}?)\.((?:chassis|port)\.[^=\n]+)=(.*)", re.MULTILINE)


def read(text: str, node: str) -> TopologyFile:
    """`node` is the node of the lines that name none."""
    neighbours: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for nodes, interface, key, value in SIGNATURE.findall(text):
        neighbours[nodes or node, interface].setdefault(key, value.strip())
    names = {
        seen.get("chassis.mac"): seen.get("chassis.name") for seen in neighbours.values() if "chassis.name" in seen
    }
    found: list[Cable] = []
    for (nodes, interface), seen in neighbours.items():
        mac = seen.get("chassis.mac")
        if (switch := seen.get("chassis.name") or (mac and (names.get(mac) or mac))) and not _is_station(seen):
            port = seen.get("port.ifname") or seen.get("port.descr", "")
            found += (Cable(switch, port, node=each, adapter=interface) for each in hostlist.expand(nodes))
    return cables.layout(found)


def _is_station(seen: dict[str, str]) -> bool:
    """Another host, or the node's own BMC."""
    forwards = "on" in (seen.get("chassis.Bridge.enabled"), seen.get("chassis.Router.enabled"))
    return seen.get("chassis.Station.enabled") == "on" and not forwards
