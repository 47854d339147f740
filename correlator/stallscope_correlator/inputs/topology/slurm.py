"""Parses Slurm's `topology.conf` and `topology.yaml`, and the output of `scontrol show topology`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import msgspec
import yaml

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.wiring import SharedPart
from stallscope_correlator.inputs.topology import SWITCHES, TopologyFile, read_text
from stallscope_correlator.inputs.topology.cables import ancestors

SIGNATURE = re.compile(
    r"^[ \t]*(?:(?:Switch|Block|Ring|Torus)Name[ \t]*=|Include[ \t]+[^\s,;]+[ \t]*$)", re.MULTILINE | re.IGNORECASE
)
YAML_SIGNATURE = re.compile(r"^[ \t-]{0,20}topology:", re.MULTILINE)
LARGEST_YAML = 2**20
MOST_INCLUDES = 100

_SETTING = re.compile(r'\s*(\w+)\s*=(?: +(?!\w+\s*=))?("[^"]*"|(?:,\s+(?!\w+\s*=)|\S)*)\s*')
_KEYS = {"switchname", "switches", "nodes", "linkspeed", "level", "ringname", "ringsize"}
_KEYS |= {"torusname", "dims", "placementdims", "anchors"}
_INCLUDE = re.compile(r"\s*include\s+(\S+)", re.IGNORECASE)


class _Switch(msgspec.Struct):
    switch: str
    children: str = ""
    nodes: str = ""


class _Block(msgspec.Struct):
    block: str
    nodes: str = ""


class _Ring(msgspec.Struct):
    ring: str
    nodes: str = ""


class _Torus(msgspec.Struct):
    name: str = ""
    nodes: str = ""
    regions: "list[_Torus]" = []


class _Members(msgspec.Struct):
    switches: list[_Switch] = []
    blocks: list[_Block] = []
    rings: list[_Ring] = []
    toruses: list[_Torus] = []

    def as_blocks(self) -> list[_Block]:
        rings = (_Block(each.ring, each.nodes) for each in self.rings)
        toruses = (_Block(each.name, part.nodes) for each in self.toruses for part in (each, *each.regions))
        return [*self.blocks, *rings, *toruses]


class _Topology(msgspec.Struct):
    topology: str
    cluster_default: str = ""
    tree: _Members | None = None
    block: _Members | None = None
    ring: _Members | None = None
    torus3d: _Members | None = None


def read_conf(text: str, folder: Path) -> TopologyFile:
    """`Include` names a file in `folder`, unless it gives a whole path."""
    members, includes = _Members(), list[Path]()
    _read_lines(text, folder, members, includes)
    return replace(_layout(members.switches, members.blocks), includes=includes)


def _read_lines(text: str, folder: Path, members: _Members, includes: list[Path]) -> None:
    pending = ""
    for number, line in enumerate([*text.splitlines(), ""], start=1):
        pending += line.partition("#")[0].rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        try:
            if include := _INCLUDE.fullmatch(pending):
                _include(folder / include[1], folder, members, includes)
            else:
                _add(members, _settings(pending))
        except UserError as error:
            raise UserError(f"line {number}: {error}") from None
        pending = ""


def _include(path: Path, folder: Path, members: _Members, includes: list[Path]) -> None:
    if path in includes or len(includes) >= MOST_INCLUDES:
        raise UserError(f"{path} is included twice, or more than {MOST_INCLUDES} files are")
    if not path.is_file():
        advice = ": write the cluster's name in place of %c" if "%c" in str(path) else ""
        raise UserError(f"there is no file {path} to include{advice}")
    includes.append(path)
    try:
        _read_lines(read_text(path), folder, members, includes)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def read_yaml(text: str) -> TopologyFile:
    """Of several trees, the cluster's default or else the first. The same for blocks, rings and toruses."""
    if len(text) > LARGEST_YAML or re.search(r"[:,\[-]\s*\*\w", text):
        raise UserError(f"a topology.yaml may hold at most {LARGEST_YAML:,} characters, and no aliases")
    try:
        # The base loader leaves every value as text, so that a switch called `010` or `no` keeps its name.
        topologies = msgspec.convert(yaml.load(text, yaml.BaseLoader), list[_Topology])
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise UserError(f"not a valid topology.yaml: {' '.join(str(error).split())}") from None
    topologies.sort(key=lambda each: each.cluster_default.lower() not in ("true", "yes"))
    switches = next((each.tree.switches for each in topologies if each.tree), [])
    groups = (each.block or each.ring or each.torus3d for each in topologies)
    return _layout(switches, next(filter(None, groups), _Members()).as_blocks())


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
    elif block := settings.get("blockname") or settings.get("ringname") or settings.get("torusname"):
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
