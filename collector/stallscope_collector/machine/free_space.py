"""Asks file systems for their free space, which a dead server never tells.

Each question is a child process: a thread that waits for a FUSE server cannot be killed, and would keep the agent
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
    """At most one is open for each mount point."""

    def __init__(self) -> None:
        self._open: dict[str, subprocess.Popen[str]] = {}

    def ask(self, machine: Machine, points: Sequence[str], patience_s: float) -> Iterator[tuple[str, Space]]:
        """Ask all at once. Raises OSError if `stat` cannot be run."""
        answers = functools.cache(lambda: self._answers(points, patience_s))

        def live(point: str) -> Space:
            return answers()[point]

        for point in points:
            with suppress(FileNotFoundError):  # A recording that does not have it.
                yield point, machine.consult(KIND, point, Space, functools.partial(live, point))

    def nudge(self, machine: Machine, point: str) -> None:
        """Give a server something to answer, without waiting for it. A container has the mount only through init."""

        def live() -> bool:
            self._forget_ended(keep=())
            self._begin(point, f"/proc/1/root{point}")
            return True

        with suppress(OSError):
            machine.consult("nudges", point, bool, live)

    def _answers(self, points: Sequence[str], patience_s: float) -> dict[str, Space]:
        self._forget_ended(keep=points)
        new = [point for point in points if self._begin(point)]
        deadline = time.monotonic() + patience_s
        for point in new:
            with suppress(subprocess.TimeoutExpired):
                self._open[point].wait(max(0, deadline - time.monotonic()))
        return {point: Space(hung=True) if self._open[point].poll() is None else self._end(point) for point in points}

    def _begin(self, point: str, *other_ways: str) -> bool:
        if point in self._open:
            return False
        try:
            self._open[point] = child = subprocess.Popen(
                (*COMMAND, point, *other_ways),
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
        child = self._open.pop(point)
        atexit.unregister(child.kill)
        said = child.communicate()[0]
        try:
            block_bytes, blocks, blocks_available, inodes, inodes_available = map(int, said.split())
        except ValueError:
            return Space(error=said.rpartition(": ")[2].strip() or "no answer")
        return Space(block_bytes, blocks, blocks_available, inodes, inodes_available)

    def _forget_ended(self, keep: Sequence[str]) -> None:
        for point in [point for point, child in self._open.items() if point not in keep and child.poll() is not None]:
            self._end(point)
