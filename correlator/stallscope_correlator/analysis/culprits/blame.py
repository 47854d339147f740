"""What one search for a culprit found."""

import msgspec

OWN_KINDS = ("gpu", "port", "node")
"""The kinds of part that belong to one node."""


class Blame(msgspec.Struct, array_like=True, gc=False, frozen=True):
    kind: str | None = None
    part: str | None = None
    nodes: list[str] = []
    """The job's affected nodes."""
    name: str | None = None
    """What a summary calls the worst device, such as `GPU 3 on gpu07`."""
    votes: float = 1
    """Against other searches for the same stall. A fault spreads, so a wider finding counts for more."""
    stands_out: bool = False
    """Whether the part is shown to be worse than its peers or its rating."""
    origin: str | None = None
    """What the part itself shows."""
    evidence: list[str] = []
    aggressor: str | None = None
    summary: str | None = None
    """In place of the rule's, where the search has found out more."""
    ranks: list[str] = []
    """What NCCL and Python stacks last said."""

    def fill(self, summary: str) -> str:
        return (self.summary or summary).replace("{part}", self.name or "one of its devices")

    def added_to(self, summary: str) -> str:
        is_named = self.part is None or self.kind in ("gpu", "node") or self.part in summary
        return summary if is_named else f"{summary} ({self._title})"

    def chain(self, summary: str, gpus: int) -> list[str]:
        """From the origin to the victims, where there is more to it than the summary. Then the ranks' part."""
        links = [
            *([f"{self._title}: {self.origin}"] if self.origin else []),
            summary,
            *([f"all {gpus:,} GPUs of the job lost time"] if self.part and gpus > 1 else []),
        ]
        return [*([" → ".join(links)] if len(links) > 1 else []), *self.ranks]

    @property
    def _title(self) -> str:
        return title(str(self.kind), str(self.part))


def title(kind: str, name: str) -> str:
    return f"{kind.replace('_', ' ').replace('nvlink', 'NVLink')} {name}"
