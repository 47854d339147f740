"""Slurm's `topology.conf` and `topology.yaml`, and what `scontrol show topology` prints."""

import re
from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import msgspec
import yaml

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.wiring import SharedPart
from stallscope_correlator.inputs.topology import SWITCHES, TopologyFile
from stallscope_correlator.inputs.topology.cables import ancestors

SIGN = re.compile(r"^[ \t]*(?:SwitchName|BlockName|RingName)[ \t]*=", re.MULTILINE | re.IGNORECASE)
YAML_SIGN = re.compile(r"^[ \t-]{0,20}topology:", re.MULTILINE)
LARGEST_YAML = 2**20

_SETTING = re.compile(r'\s*(\w+)\s*=(?: +(?!\w+\s*=))?("[^"]*"|(?:,\s+(?!\w+\s*=)|\S)*)\s*')
_KEYS = {"switchname", "switches", "nodes", "linkspeed", "level", "ringname"}


class _Switch(msgspec.Struct):
    switch: str
    children: str = ""
    nodes: str = ""


class _Block(msgspec.Struct):
    block: str
    nodes: str = ""


class _Members(msgspec.Struct):
    switches: list[_Switch] = []
    blocks: list[_Block] = []


class _Topology(msgspec.Struct):
    topology: str
    cluster_default: str = ""
    tree: _Members | None = None
    block: _Members | None = None


def read_conf(text: str) -> TopologyFile:
    members, pending = _Members(), ""
    for number, line in enumerate([*text.splitlines(), ""], start=1):
        pending += line.partition("#")[0].rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        try:
            _add(members, _settings(pending))
        except UserError as error:
            raise UserError(f"line {number}: {error}") from None
        pending = ""
    return _layout(members.switches, members.blocks)


def read_yaml(text: str) -> TopologyFile:
    """Of several trees, the cluster's default or else the first. Blocks likewise."""
    if len(text) > LARGEST_YAML or re.search(r"[:,\[-]\s*\*\w", text):
        raise UserError(f"a topology.yaml may hold at most {LARGEST_YAML:,} characters, and no aliases")
    try:
        # The base loader leaves every value as text, so that a switch called `010` or `no` keeps its name.
        topologies = msgspec.convert(yaml.load(text, yaml.BaseLoader), list[_Topology])
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise UserError(f"not a valid topology.yaml: {' '.join(str(error).split())}") from None
    topologies.sort(key=lambda each: each.cluster_default.lower() not in ("true", "yes"))
    switches = next((each.tree.switches for each in topologies if each.tree), [])
    return _layout(switches, next((each.block.blocks for each in topologies if each.block), []))


def _settings(line: str) -> dict[str, str]:
    settings, position = {}, 0
    while position < len(line):
        if not (found := _SETTING.match(line, position)):
            raise UserError(f"expected KEY=VALUE at {line[position : position + 40]!r}")
        settings[found[1].lower()], position = found[2].strip('"'), found.end()
    if unknown := [key for key in settings if key not in _KEYS and "block" not in key]:
        raise UserError(f"unknown key {unknown[0]!r}")
    return settings


def _add(members: _Members, settings: dict[str, str]) -> None:
    nodes, children = (settings.get(key, "").replace("(null)", "") for key in ("nodes", "switches"))
    hostlist.expand(f"{nodes},{children}")  # A mistake is found while its line is known.
    if switch := settings.get("switchname"):
        members.switches.append(_Switch(switch, children, nodes))
    elif block := settings.get("blockname") or settings.get("ringname"):
        members.blocks.append(_Block(block, nodes))
    elif (nodes or children) and not any("block" in key for key in settings):
        raise UserError("the line names no switch or block")


def _layout(switches: Sequence[_Switch], blocks: Sequence[_Block]) -> TopologyFile:
    children = {each.switch: hostlist.expand(each.children) for each in switches}
    levels, parents = _levels(children), defaultdict(set)
    for switch, below in children.items():
        for child in below:
            parents[child].add(switch)
    layout = TopologyFile()
    for switch, level in levels.items():
        layout.describe(SharedPart(kind=SWITCHES[level], part=switch, parents=sorted(parents[switch]) or None))
    for leaf in (each for each in switches if not each.children):
        path = {leaf.switch} | ancestors(leaf.switch, parents)
        for node in hostlist.expand(leaf.nodes):
            for switch in path:
                layout.wire(node, SWITCHES[levels[switch]], switch)
    for block in blocks:
        for node in hostlist.expand(block.nodes):
            layout.wire(node, "block", block.block)
    return layout


def _levels(children: dict[str, list[str]]) -> dict[str, int]:
    levels: dict[str, int] = {}
    try:
        for switch in TopologicalSorter(children).static_order():
            if switch not in children:
                raise UserError(f"switch {switch!r} is listed under another, but never defined")
            levels[switch] = min(2, max((levels[child] + 1 for child in children[switch]), default=0))
    except CycleError as error:
        raise UserError(f"these switches are each above the other: {', '.join(error.args[1][1:])}") from None
    return levels
