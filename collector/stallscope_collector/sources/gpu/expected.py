"""The GPUs that a node ought to have. They outlast a restart as the bookmark of an event."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from stallscope_collector.schema import LONGEST_LABEL
from stallscope_collector.sources.gpu import pci

NONE = "none"  # An empty bookmark would not replace the last.


class ExpectedGpu(NamedTuple):
    vendor: str
    slot: str | None
    uuid: str


def updated(expected: Iterable[ExpectedGpu], seen: Collection[ExpectedGpu]) -> set[ExpectedGpu]:
    """A GPU is no longer expected where it was once it turns up elsewhere, or another has taken its slot."""
    taken = {name for seat in seen for name in (seat.uuid, seat.slot) if name}
    return {seat for seat in expected if not taken & {seat.uuid, seat.slot}} | set(seen)


def to_bookmark(seats: Iterable[ExpectedGpu]) -> str:
    """As many as fit, which is 16 with NVIDIA's UUIDs."""
    text = "".join(sorted(f"{seat.vendor},{seat.slot or ''},{seat.uuid};" for seat in seats))
    return text[: text.rfind(";", 0, LONGEST_LABEL) + 1] or NONE


def from_bookmark(text: str) -> set[ExpectedGpu]:
    entries = (entry.split(",") for entry in text.split(";")[:-1])
    return {ExpectedGpu(parts[0], pci.address(parts[1]), parts[2]) for parts in entries if len(parts) == 3 and parts[2]}
