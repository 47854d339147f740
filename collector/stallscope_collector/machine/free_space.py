"""Runs `stat -f` on file systems, without blocking on one whose server is dead.

Each call is a child process: a thread that waits for a FUSE server cannot be killed, and would keep the agent
from ever exiting.
"""

import atexit
import errno
import functools
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from stallscope_collector.machine import Machine

KIND = "space"
COMMAND = ("stat", "-f", "-c", "%S %b %a %c %d", "--")


class Space(msgspec.Struct, omit_defaults=True):
    block_bytes: int = 0
    blocks: int = 0
    blocks_available: int = 0
    inodes: int = 0
    inodes_available: int = 0
    hung: bool = False
    error: str | None = None


class FreeSpaceCalls:
    """At most one `stat` runs for each mount point."""

    def __init__(self) -> None:
        self._running: dict[str, subprocess.Popen[str]] = {}

    def ask(self, machine: Machine, points: Sequence[str], timeout_s: float) -> Iterator[tuple[str, Space]]:
        """Ask all at once. Raises OSError if `stat` cannot be run."""
        answers = functools.cache(lambda: self._answers(points, timeout_s))

        def live(point: str) -> Space:
            return answers()[point]

        for point in points:
            with suppress(FileNotFoundError):  # A recording that does not have it.
                yield point, machine.consult(KIND, point, Space, functools.partial(live, point))

    def ping(self, machine: Machine, point: str) -> None:
        """Send the server a request, without waiting. A container reaches the mount only through /proc/1/root."""

        def live() -> bool:
            self._forget_ended(keep=())
            self._begin(point, f"/proc/1/root{point}")
            return True

        with suppress(OSError):
            machine.consult("nudges", point, bool, live)

    def _answers(self, points: Sequence[str], timeout_s: float) -> dict[str, Space]:
        self._forget_ended(keep=points)
        new = [point for point in points if self._begin(point)]
        deadline = time.monotonic() + timeout_s
        for point in new:
            with suppress(subprocess.TimeoutExpired):
                self._running[point].wait(max(0, deadline - time.monotonic()))
        return {
            point: Space(hung=True) if self._running[point].poll() is None else self._end(point) for point in points
        }

    def _begin(self, point: str, *other_paths: str) -> bool:
        if point in self._running:
            return False
        try:
            self._running[point] = child = subprocess.Popen(
                (*COMMAND, point, *other_paths),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd="/",
                env=os.environ | {"LC_ALL": "C"},
                errors="replace",
            )
        except FileNotFoundError:
            raise OSError(errno.ENOEXEC, "free space needs the program `stat`: install coreutils") from None
        atexit.register(child.kill)
        return True

    def _end(self, point: str) -> Space:
        child = self._running.pop(point)
        atexit.unregister(child.kill)
        output = child.communicate()[0]
        try:
            block_bytes, blocks, blocks_available, inodes, inodes_available = map(int, output.split())
        except ValueError:
            return Space(error=output.rpartition(": ")[2].strip() or "no answer")
        return Space(block_bytes, blocks, blocks_available, inodes, inodes_available)

    def _forget_ended(self, keep: Sequence[str]) -> None:
        for point in [
            point for point, child in self._running.items() if point not in keep and child.poll() is not None
        ]:
            self._end(point)
