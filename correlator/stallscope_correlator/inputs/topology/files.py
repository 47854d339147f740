"""Reads a file of any kind that describes wiring. Its content says which kind, apart from TOML."""

import glob
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from stallscope_collector.errors import UserError
from stallscope_correlator.inputs.topology import (
    TopologyFile,
    ibnetdiscover,
    inventory,
    inventory_rows,
    lldp,
    read_text,
    slurm,
)


def matching(patterns: Iterable[Path]) -> Iterator[Path]:
    """A pattern that matches nothing stands for itself, so that reading it says why."""
    for pattern in patterns:
        yield from sorted(map(Path, glob.glob(str(pattern)))) or [pattern]  # noqa: PTH207


def read(path: Path) -> TopologyFile:
    try:
        layout = _parse(read_text(path), path)
        if not layout.wiring and not layout.rack_feeds:
            raise UserError("; ".join(["it names no node with a switch, rack, feed or other part", *layout.notes]))
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return layout


def with_rack_feeds(layouts: Mapping[str, TopologyFile]) -> dict[str, TopologyFile]:
    """Tie the feeds that one file gives a rack to the nodes that any of them puts in it."""
    nodes = defaultdict(set)
    for wiring in (each for layout in layouts.values() for each in layout.wiring if each.kind == "rack"):
        nodes[wiring.part].add(wiring.node)
    joined = {}
    for source, layout in layouts.items():
        joined[source] = whole = TopologyFile(set(layout.wiring), dict(layout.parts), notes=list(layout.notes))
        racks, sites = set(), Counter(name for _, name in {(each.site, each.rack) for each in layout.rack_feeds})
        for site, name, feed, side in layout.rack_feeds:
            racks.add(rack := f"{site}/{name}" if sites[name] > 1 or nodes[f"{site}/{name}"] else name)
            whole.describe(replace(whole.parts["feed", feed], parents=[rack]))
            for node in nodes[rack]:
                whole.wire(node, "feed", feed, side)
        if empty := sorted(rack for rack in racks if not nodes[rack]):
            whole.notes.append(f"no file that was read with it puts a node in rack {', '.join(empty[:10])}")
    return joined


def _parse(text: str, path: Path) -> TopologyFile:
    if ibnetdiscover.SIGNATURE.search(text):
        return ibnetdiscover.read(text)
    if lldp.SIGNATURE.search(text):
        return lldp.read(text, node=path.stem)
    if slurm.SIGNATURE.search(text):
        return slurm.read_conf(text, path.parent)
    if path.suffix.lower() in (".yaml", ".yml") or slurm.YAML_SIGNATURE.search(text):
        return slurm.read_yaml(text)
    if path.suffix.lower() == ".toml":
        return inventory.read(inventory_rows.from_toml(text))
    return inventory.read(inventory_rows.from_csv(text))
