"""Reads topology files: which switches, racks, feeds and loops each node depends on. See docs/topology.md."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.wiring import PartKind, SharedPart, Wiring

LARGEST_FILE = 64 * 2**20
MOST_WIRING = 1_000_000
SWITCHES: tuple[PartKind, ...] = ("leaf", "spine", "core")
"""From the nodes upwards."""


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(LARGEST_FILE + 1)
    if len(content) > LARGEST_FILE:
        raise UserError(f"it may hold at most {LARGEST_FILE // 2**20} MiB")
    try:
        return "\n".join(content.decode("utf-8-sig").splitlines())
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(f"line {line} is not in UTF-8: save the file as `CSV UTF-8`") from None


class RackFeed(NamedTuple):
    site: str | None
    rack: str
    feed: str
    side: str | None


@dataclass
class TopologyFile:
    """What one file says, without times or source."""

    wiring: set[Wiring] = field(default_factory=set)
    parts: dict[tuple[PartKind, str], SharedPart] = field(default_factory=dict)
    rack_feeds: set[RackFeed] = field(default_factory=set)
    """From a file that leaves it to others to say which nodes are in the rack."""
    notes: list[str] = field(default_factory=list)
    includes: list[Path] = field(default_factory=list)
    """The other files that were read as part of it."""

    def wire(self, node: str, kind: PartKind, part: str, via: str | None = None) -> None:
        if len(self.wiring) >= MOST_WIRING:
            raise UserError(f"one file may tie nodes to parts at most {MOST_WIRING:,} times")
        self.wiring.add(Wiring(node=node, kind=kind, part=part, via=via))
        if (kind, part) not in self.parts:
            self.describe(SharedPart(kind=kind, part=part))

    def describe(self, part: SharedPart) -> None:
        self.parts[part.kind, part.part] = part
