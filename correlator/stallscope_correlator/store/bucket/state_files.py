"""Gathers the state files of risks, incidents and deliveries. They are uploaded inside the manifest."""

from collections.abc import Callable
from fnmatch import fnmatch

from stallscope_correlator.store.database import Snapshot

PATTERNS = "*.state", "delivered/*.json"


def belongs(path: str) -> bool:
    return any(fnmatch(path, pattern) for pattern in PATTERNS)


def read(snapshot: Callable[[], Snapshot]) -> tuple[Snapshot, dict[str, bytes]]:
    """A snapshot, and the files as they were while it was the newest. They agree as well as after a crash."""
    while True:
        now = snapshot()
        paths = (path for pattern in PATTERNS for path in now.folder.glob(pattern))
        files = {str(path.relative_to(now.folder)): path.read_bytes() for path in paths}
        if snapshot().manifest is now.manifest:
            return now, files
