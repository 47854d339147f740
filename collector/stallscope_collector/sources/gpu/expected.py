"""The list of GPUs that a node should have. It is saved as the bookmark of an event, to survive a restart."""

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
    """Add the GPUs seen. Remove an entry whose GPU is now in another slot, or whose slot holds another GPU."""
    taken = {name for gpu in seen for name in (gpu.uuid, gpu.slot) if name}
    return {gpu for gpu in expected if not taken & {gpu.uuid, gpu.slot}} | set(seen)


def to_bookmark(gpus: Iterable[ExpectedGpu]) -> str:
    """It holds as many GPUs as fit in a label, which is 16 with NVIDIA's UUIDs."""
    text = "".join(sorted(f"{gpu.vendor},{gpu.slot or ''},{gpu.uuid};" for gpu in gpus))
    return text[: text.rfind(";", 0, LONGEST_LABEL) + 1] or NONE


def from_bookmark(text: str) -> set[ExpectedGpu]:
    entries = (entry.split(",") for entry in text.split(";")[:-1])
    return {ExpectedGpu(parts[0], pci.address(parts[1]), parts[2]) for parts in entries if len(parts) == 3 and parts[2]}
