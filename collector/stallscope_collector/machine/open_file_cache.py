"""Keeps open the hundreds of small kernel files that are read each second: opening one costs more than reading it."""

import errno
import os
import re
import resource
import time
from collections.abc import Callable

# Each is written afresh for every read, fits a page, and keeps nothing alive. Not so `cgroup.procs` or `mountinfo`.
PATHS = re.compile(
    r"/proc/\d+/(stat|schedstat|io|wchan)|/sys/class/infiniband/[^/]+/ports/\d+/(state|\w*counters\w*/\w+)"
)
PAGE_BYTES = 4096
MOST_OPEN = 4096  # Each takes a page of the kernel's memory.
ROUND_S = 15
GONE = (errno.ESRCH, errno.ENODEV)


class _File:
    """Closed when its last reference is dropped, so that no thread reads from a descriptor that was reused."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def read(self) -> bytes:
        return os.pread(self._descriptor, PAGE_BYTES, 0)

    def __del__(self, close: Callable[[int], None] = os.close) -> None:  # At exit, `os` may go first.
        close(self._descriptor)


class OpenFileCache:
    """A file that is not read for a whole round of `ROUND_S` is closed."""

    def __init__(self, most_open: int | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._most_open = most_open or min(MOST_OPEN, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        self._clock = clock
        self._round_ends = clock() + ROUND_S
        self._earlier: dict[str, _File] = {}
        self._latest: dict[str, _File] = {}

    def read(self, path: str) -> bytes | None:
        """Return None for any other kind of file. Raises OSError."""
        if (now := self._clock()) >= self._round_ends:
            self._earlier, self._latest, self._round_ends = self._latest, {}, now + ROUND_S
        if file := self._latest.pop(path, None) or self._earlier.pop(path, None):
            try:
                return self._read_and_keep(path, file)
            except OSError as error:
                if error.errno not in GONE:  # Otherwise a new process or device may have its name.
                    raise
        return self._read_and_keep(path, _File(os.open(path, os.O_RDONLY))) if PATHS.fullmatch(path) else None

    def _read_and_keep(self, path: str, file: _File) -> bytes:
        content = file.read()
        if len(self._earlier) + len(self._latest) < self._most_open:
            self._latest[path] = file
        return content
