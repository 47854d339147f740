"""The topology in a terminal."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime

from rich.text import Text
from rich.tree import Tree

from stallscope_collector import hostlist
from stallscope_correlator.inputs.topology import SWITCHES
from stallscope_correlator.inputs.topology.snapshot import MissingNodes, TopologyPart, TopologySnapshot
from stallscope_correlator.serving.reports.terminal import text

LONGEST_LIST = 64
_GROUPS = {"rail": "Rails", "block": "Blocks", "cooling_loop": "Cooling loops"}


def sections(survey: TopologySnapshot) -> Iterator[Text | Tree]:
    kinds: dict[str, list[TopologyPart]] = defaultdict(list)
    for part in sorted(survey.parts, key=lambda part: _natural(part.part)):
        kinds[part.kind].append(part)
    yield _headline(survey, kinds)
    racked = {feed.part for feed in kinds["feed"] if {rack.part for rack in kinds["rack"]} & set(feed.parents)}
    trees = [
        _fabric([part for kind in reversed(SWITCHES) for part in kinds[kind]]),
        _tree("Racks", (_rack(rack, kinds["feed"]) for rack in kinds["rack"])),
        _tree("Feeds", (f"{_feed(feed)}  {_nodes(feed.nodes)}" for feed in kinds["feed"] if feed.part not in racked)),
        *(
            _tree(title, (f"{each.part}  {_nodes(each.nodes)}" for each in kinds[kind]))
            for kind, title in _GROUPS.items()
        ),
        _tree(
            "Mounts", (f"{each.file_system} from {each.server or '?'}  {_nodes(each.nodes)}" for each in survey.mounts)
        ),
        _tree("To check", [*_missing(survey.missing), *_in_two_racks(kinds["rack"])]),
    ]
    yield from (tree for tree in trees if tree.children)


def _headline(survey: TopologySnapshot, kinds: dict[str, list[TopologyPart]]) -> Text:
    when = f"{datetime.fromtimestamp(survey.time, UTC):%F %T} UTC"
    if not survey.parts:
        return text(f"No topology is known for {when}. Load one with: stallscope topology FILE")
    counts = [_counted(len({node for part in survey.parts for node in part.nodes}), "node")]
    counts += (_counted(len(kinds[kind]), kind) for kind in (*SWITCHES, "rail", "block", "rack", "feed") if kinds[kind])
    sources = _shortened(", ".join(sorted({source for part in survey.parts for source in part.sources})), 200)
    return text(f"{', '.join(counts)} at {when}, from {sources}", "bold")


def _fabric(switches: list[TopologyPart]) -> Tree:
    """A fat tree is no tree, so switches with the same parents stand together under all of those."""
    tree, parents = _tree("Fabric", ()), {name for switch in switches for name in switch.parents}
    above = {switch.part: switch.parents for switch in switches}
    branches: dict[tuple[str, ...], Tree] = {(): tree}

    def branch(names: tuple[str, ...], depth: int = 0) -> Tree:
        if names not in branches:
            higher = sorted({parent for name in names for parent in above.get(name, ())})
            branches[names] = branch(tuple(higher) if depth < 8 else (), depth + 1).add(
                text(hostlist.compress(names), "bold")
            )
        return branches[names]

    for switch in switches:
        if switch.part not in parents:
            branch(tuple(switch.parents)).add(text(_switch(switch)))
    return tree


def _switch(switch: TopologyPart) -> str:
    line = f"{switch.part}  {_nodes(switch.nodes)}"
    if switch.oversubscription:
        line += f"  {switch.oversubscription:.2f}:1 ({switch.downlink_gbit:,g} down, {switch.uplink_gbit:,g} Gbit/s up)"
    return line


def _rack(rack: TopologyPart, feeds: list[TopologyPart]) -> str:
    own = sorted(_feed(feed) for feed in feeds if rack.part in feed.parents)
    return "  ".join(filter(None, [rack.part + _rating(rack), _nodes(rack.nodes), ", ".join(own)]))


def _feed(feed: TopologyPart) -> str:
    return f"{'+'.join(feed.via) or 'feed'}: {feed.part}{_rating(feed)}"


def _rating(part: TopologyPart) -> str:
    return f" ({part.rated_w / 1000:,g} kW)" if part.rated_w else ""


def _missing(missing: MissingNodes) -> Iterator[str]:
    sides = {"Not in the topology": missing.topology, "No agent": missing.agent, "In no scheduler": missing.scheduler}
    return (f"{title}: {_nodes(nodes, 400)}" for title, nodes in sides.items() if nodes)


def _in_two_racks(racks: list[TopologyPart]) -> Iterator[str]:
    seen, twice = set[str](), set[str]()
    for rack in racks:
        twice |= seen.intersection(rack.nodes)
        seen.update(rack.nodes)
    if twice:
        yield f"In two racks, so load the right files with --replace: {_nodes(twice, 400)}"


def _tree(title: str, lines: Iterable[str]) -> Tree:
    tree = Tree(text(title, "bold"), guide_style="dim")
    for line in lines:
        tree.add(text(line))
    return tree


def _nodes(nodes: Collection[str], longest: int = LONGEST_LIST) -> str:
    return f"{_counted(len(nodes), 'node')} {_shortened(hostlist.compress(nodes), longest)}".rstrip()


def _shortened(words: str, longest: int) -> str:
    return words if len(words) <= longest else words[: longest - 3] + "..."


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else 'leaves' if noun == 'leaf' else noun + 's'}"


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
