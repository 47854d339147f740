"""Notices that files were edited or replaced, cheaply enough to ask at every request."""

from pathlib import Path


class FileWatch:
    def __init__(self, *paths: Path) -> None:
        self._paths = paths
        self._versions: list[tuple[int, int, int] | None] = []

    def changed(self) -> bool:
        """Since the last call. The first says that they have."""
        before, self._versions = self._versions, [_version(path) for path in self._paths]
        return before != self._versions


def _version(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size
