"""Which blocks of `team_days` hold. A block is used only while the very files that it sums up are published.

So nothing that changes jobs, grants or the ledger has to know of it. Records without an end change all the time, and
are left to each query.
"""

from collections import defaultdict
from hashlib import sha256

from stallscope_collector import __version__
from stallscope_collector.clock import DAY
from stallscope_correlator.store.database import Snapshot, times
from stallscope_correlator.store.manifest import FOREVER, Part

BLOCK_S = 16 * DAY
SOURCES = "ledger_days", "grants", "jobs"


def sources(snapshot: Snapshot, until: int) -> dict[int, list[Part]]:
    """The files that reach into each block that ends by `until`, by its first second."""
    found = defaultdict(list)
    for part in (part for table in SOURCES for part in snapshot.parts(table) if part.last != FOREVER):
        first, last = times(part)
        for block in range(max(first, 0) // BLOCK_S, min(last // BLOCK_S + 1, until // BLOCK_S)):
            found[block * BLOCK_S].append(part)
    return dict(found)


def digest(parts: list[Part]) -> str:
    """A file never changes under its name. Another release may add them up differently."""
    return sha256(" ".join([__version__, *sorted(part.path for part in parts)]).encode()).hexdigest()[:32]


def outdated(snapshot: Snapshot, until: int) -> list[int]:
    """The first second of each block that is missing, or was made from other files."""
    stored = {(part.first, part.made_from) for part in snapshot.parts("team_days", last=until - BLOCK_S)}
    wanted = {(first, digest(parts)) for first, parts in sources(snapshot, until).items()}
    return sorted({first for first, _ in stored ^ wanted})


def valid_until(snapshot: Snapshot) -> int:
    """Correlators that share a cluster each count all of its grants, so their sums are of no use together."""
    if snapshot.manifest.members:
        return 0
    end = max((part.first + BLOCK_S for part in snapshot.parts("team_days")), default=0)
    return min(outdated(snapshot, end), default=end)
