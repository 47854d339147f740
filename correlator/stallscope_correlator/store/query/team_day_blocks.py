"""Finds which blocks of `team_days` are up to date: those whose source files are all still published.

So code that changes jobs, grants or the ledger need not know about the blocks. Records without an end change all the
time, so each query reads them itself.
"""

from collections import defaultdict
from hashlib import sha256

from stallscope_collector import __version__
from stallscope_collector.clock import DAY
from stallscope_correlator.store.data_files import DataFile
from stallscope_correlator.store.database import Snapshot, times
from stallscope_correlator.store.manifest import FOREVER

BLOCK_S = 16 * DAY
SOURCES = "ledger_days", "grants", "jobs"


def sources(snapshot: Snapshot, until: int) -> dict[int, list[DataFile]]:
    """The files that reach into each block that ends by `until`, by its first second."""
    found = defaultdict(list)
    for file in (file for table in SOURCES for file in snapshot.files(table) if file.last != FOREVER):
        first, last = times(file)
        for block in range(max(first, 0) // BLOCK_S, min(last // BLOCK_S + 1, until // BLOCK_S)):
            found[block * BLOCK_S].append(file)
    return dict(found)


def digest(files: list[DataFile]) -> str:
    """A file never changes under its name. Another release may add them up differently."""
    return sha256(" ".join([__version__, *sorted(file.path for file in files)]).encode()).hexdigest()[:32]


def outdated(snapshot: Snapshot, until: int) -> list[int]:
    """The first second of each block that is missing, or was made from other files."""
    stored = {(file.first, file.made_from) for file in snapshot.files("team_days", last=until - BLOCK_S)}
    wanted = {(first, digest(files)) for first, files in sources(snapshot, until).items()}
    return sorted({first for first, _ in stored ^ wanted})


def valid_until(snapshot: Snapshot) -> int:
    """Correlators that share a cluster each count all of its grants, so their sums are of no use together."""
    if snapshot.manifest.members:
        return 0
    end = max((file.first + BLOCK_S for file in snapshot.files("team_days")), default=0)
    return min(outdated(snapshot, end), default=end)
