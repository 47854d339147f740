"""Gathers notices into events. Only the log's own times decide, so reading it again gives the same events."""

import zlib
from collections.abc import Set

import msgspec

from stallscope_collector.sources.kernel.interpreter import SECOND_US, KernelMessage

QUIET_US = 2 * SECOND_US
URGENT_US = 2 * SECOND_US
PRELUDE_US = 10 * SECOND_US
LONGEST_US = 60 * SECOND_US
MOST_OPEN = 32  # So that a bookmark fits in a label.

Fault = tuple[str, int | None, str]


class MessageGroup:
    """It ends when it falls quiet, or soon after a hard fault. One that only repeats the last runs for a minute."""

    def __init__(self, first: KernelMessage, told: Set[Fault]) -> None:
        self.first = first.record
        self.worst = first
        self.pid = first.pid
        self.count = 0
        self.faults = set(told)
        self.last_us = first.record.time_us
        self._latest_end_us = first.record.time_us + LONGEST_US
        self._has_news = False

    @property
    def end_us(self) -> int:
        return min(self._latest_end_us, self.last_us + QUIET_US) if self._has_news else self._latest_end_us

    def is_apart_from(self, notice: KernelMessage) -> bool:
        """An event is dated by its first message, so a hard fault must not join a storm that began long before."""
        now_us = notice.record.time_us
        late_and_hard = notice.verdict.severity == "critical" and now_us > self.first.time_us + PRELUDE_US
        return _fault(notice) not in self.faults and (late_and_hard or now_us > self.last_us + QUIET_US)

    def add(self, notice: KernelMessage) -> None:
        self.count += notice.count
        self.last_us = notice.record.time_us
        self.worst = max(self.worst, notice, key=lambda each: each.seriousness)
        self.pid = self.worst.pid or self.pid or notice.pid
        if _fault(notice) not in self.faults:
            self.faults.add(_fault(notice))
            self._has_news = True
            if notice.verdict.severity == "critical":
                self._latest_end_us = min(self._latest_end_us, self.last_us + URGENT_US)


class LogPosition(msgspec.Struct, array_like=True):
    boot: str
    sequence: int = -1
    """All up to here has been reported, except for what follows."""
    unfinished: dict[int, int] = {}
    """Where each burst that was still open began, by the checksum of its subject."""


class EventGrouper:
    def __init__(self, boot: str, bookmark: str) -> None:
        try:
            saved = msgspec.json.decode(bookmark, type=LogPosition)
        except ValueError:
            saved = LogPosition(boot)
        self._saved = saved if saved.boot == boot else LogPosition(boot)  # Each boot numbers its records anew.
        self._sequence = -1
        self._open: dict[int, MessageGroup] = {}
        self._recent: dict[int, MessageGroup] = {}
        self.ended: list[MessageGroup] = []

    @property
    def caught_up(self) -> bool:
        return self._sequence >= self._saved.sequence

    def add(self, notice: KernelMessage) -> None:
        subject, record = zlib.crc32(notice.subject.encode(errors="replace")), notice.record
        self._sequence = record.sequence
        if record.sequence < self._saved.unfinished.get(subject, self._saved.sequence + 1):
            return
        self.advance(record.time_us)
        if subject in self._open and self._open[subject].is_apart_from(notice):
            self._end(subject)
        if subject not in self._open:
            if len(self._open) == MOST_OPEN:
                self._end(next(iter(self._open)))
            earlier = self._recent.pop(subject, None)
            goes_on = earlier and record.time_us - earlier.last_us < LONGEST_US
            self._open[subject] = MessageGroup(notice, earlier.faults if earlier and goes_on else set())
        self._open[subject].add(notice)

    def advance(self, now_us: int) -> None:
        for subject in [subject for subject, burst in self._open.items() if burst.end_us <= now_us]:
            self._end(subject)

    def bookmark(self) -> str:
        """Where to resume once all that has ended is reported."""
        unfinished = {subject: burst.first.sequence for subject, burst in self._open.items()}
        sequence = max(self._sequence, self._saved.sequence)
        return msgspec.json.encode(LogPosition(self._saved.boot, sequence, unfinished)).decode()

    def _end(self, subject: int) -> None:
        self._recent[subject] = self._open.pop(subject)
        self.ended.append(self._recent[subject])
        if len(self._recent) > MOST_OPEN:
            del self._recent[next(iter(self._recent))]


def _fault(notice: KernelMessage) -> Fault:
    return notice.kind, notice.code, notice.verdict.severity
