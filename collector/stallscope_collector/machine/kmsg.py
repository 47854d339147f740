"""Follows the kernel's log. Only the records that the caller wants are recorded, because others may hold secrets."""

import errno
import os
import re
import time
import weakref
from collections.abc import Callable, Iterable, Iterator

import msgspec

from stallscope_collector.machine import Machine

KIND = "kmsg"
PATH = "/dev/kmsg"
LONGEST_RECORD = 8192
MOST_RECORDS = 5000  # In one read, so that a flood or a long backlog cannot hold up a tick.
KERNEL_PRIORITIES = range(8)  # Facility 0, which no program can write.

_RECORD = re.compile(r"(\d{1,4}),(\d{1,19}),(\d{1,19}),[^;\n]*;(.*)", re.ASCII)
Wanted = Callable[[str], object]


class KmsgRecord(msgspec.Struct, array_like=True):
    sequence: int
    time_us: int
    text: str


class KmsgExcerpt(msgspec.Struct, omit_defaults=True):
    """What was logged since the previous read. The first begins with all that the kernel still holds."""

    now_us: int
    """The monotonic clock, from which the log's own drifts."""
    records: list[KmsgRecord] = []
    newest_us: int | None = None
    """The time of the last record read, wanted or not."""
    lost: int = 0
    """Records that were overwritten before they were read, or were damaged."""
    more: bool = False


class KmsgFilter:
    """Turns raw records into excerpts, and counts the gaps between their numbers."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._next: int | None = None

    def excerpt(self, raw_records: Iterable[str], now_us: int) -> KmsgExcerpt:
        excerpt = KmsgExcerpt(now_us)
        for raw in raw_records:
            if not (match := _RECORD.match(raw)):
                excerpt.lost += 1
                self._next = None if self._next is None else self._next + 1
                continue
            record = KmsgRecord(int(match[2]), int(match[3]), match[4])
            excerpt.lost += 0 if self._next is None else max(0, record.sequence - self._next)
            excerpt.newest_us, self._next = record.time_us, record.sequence + 1
            if int(match[1]) in KERNEL_PRIORITIES and self._wanted(record.text):
                excerpt.records.append(record)
        return excerpt


class KmsgReader:
    def __init__(self, wanted: Wanted, path: str = PATH) -> None:
        self._filter = KmsgFilter(wanted)
        self._path = path
        self._descriptor: int | None = None

    def read(self, machine: Machine) -> KmsgExcerpt:
        """It never waits. Raises OSError."""
        return machine.consult(KIND, self._path, KmsgExcerpt, self._live)

    def _live(self) -> KmsgExcerpt:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
            weakref.finalize(self, os.close, self._descriptor)
        raw_records = list(_waiting(self._descriptor))
        excerpt = self._filter.excerpt(raw_records, time.monotonic_ns() // 1000)
        excerpt.more = len(raw_records) == MOST_RECORDS
        return excerpt


def _waiting(descriptor: int) -> Iterator[str]:
    count = 0
    while count < MOST_RECORDS:
        try:
            raw = os.read(descriptor, LONGEST_RECORD)
        except BrokenPipeError:  # Records were overwritten. The next one's number tells how many.
            continue
        except BlockingIOError:
            return
        if not raw:  # The real log has no end. Some containers have /dev/null in its place.
            raise OSError(errno.ENOENT, f"{PATH} is not the kernel's log")
        count += 1
        yield raw.decode(errors="replace")
