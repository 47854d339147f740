"""Groups kernel messages into events. It uses only the log's own times, so reading it again gives the same events."""

import zlib
from collections.abc import Set

import msgspec

from stallscope_collector.sources.kernel.interpreter import SECOND_US, KernelMessage

QUIET_US = 2 * SECOND_US
URGENT_US = 2 * SECOND_US
LATEST_CRITICAL_US = 10 * SECOND_US
LONGEST_US = 60 * SECOND_US
MOST_OPEN = 32  # So that a bookmark fits in a label.

Fault = tuple[str, int | None, str]


class MessageGroup:
    """The messages of one event. It ends when they stop, or soon after a critical one. Repeats last a minute."""

    def __init__(self, first: KernelMessage, reported: Set[Fault]) -> None:
        self.first = first.record
        self.worst = first
        self.pid = first.pid
        self.count = 0
        self.faults = set(reported)
        self.last_us = first.record.time_us
        self._latest_end_us = first.record.time_us + LONGEST_US
        self._has_new_fault = False

    @property
    def end_us(self) -> int:
        return min(self._latest_end_us, self.last_us + QUIET_US) if self._has_new_fault else self._latest_end_us

    def must_exclude(self, message: KernelMessage) -> bool:
        """An event is dated by its first message, so a critical fault must not join a group that began long before."""
        now_us = message.record.time_us
        late_and_critical = (
            message.description.severity == "critical" and now_us > self.first.time_us + LATEST_CRITICAL_US
        )
        return _fault(message) not in self.faults and (late_and_critical or now_us > self.last_us + QUIET_US)

    def add(self, message: KernelMessage) -> None:
        self.count += message.count
        self.last_us = message.record.time_us
        self.worst = max(self.worst, message, key=lambda each: each.priority)
        self.pid = self.worst.pid or self.pid or message.pid
        if _fault(message) not in self.faults:
            self.faults.add(_fault(message))
            self._has_new_fault = True
            if message.description.severity == "critical":
                self._latest_end_us = min(self._latest_end_us, self.last_us + URGENT_US)


class LogPosition(msgspec.Struct, array_like=True):
    boot: str
    sequence: int = -1
    """All records up to this one have been reported, except those of `unfinished` groups."""
    unfinished: dict[int, int] = {}
    """Where each group that was still open began, by the checksum of its subject."""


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

    def add(self, message: KernelMessage) -> None:
        subject, record = zlib.crc32(message.subject.encode(errors="replace")), message.record
        self._sequence = record.sequence
        if record.sequence < self._saved.unfinished.get(subject, self._saved.sequence + 1):
            return
        self.advance(record.time_us)
        if subject in self._open and self._open[subject].must_exclude(message):
            self._end(subject)
        if subject not in self._open:
            if len(self._open) == MOST_OPEN:
                self._end(next(iter(self._open)))
            earlier = self._recent.pop(subject, None)
            continues = earlier and record.time_us - earlier.last_us < LONGEST_US
            self._open[subject] = MessageGroup(message, earlier.faults if earlier and continues else set())
        self._open[subject].add(message)

    def advance(self, now_us: int) -> None:
        for subject in [subject for subject, group in self._open.items() if group.end_us <= now_us]:
            self._end(subject)

    def bookmark(self) -> str:
        """Where to resume reading, once the groups that have ended are reported."""
        unfinished = {subject: group.first.sequence for subject, group in self._open.items()}
        sequence = max(self._sequence, self._saved.sequence)
        return msgspec.json.encode(LogPosition(self._saved.boot, sequence, unfinished)).decode()

    def _end(self, subject: int) -> None:
        self._recent[subject] = self._open.pop(subject)
        self.ended.append(self._recent[subject])
        if len(self._recent) > MOST_OPEN:
            del self._recent[next(iter(self._recent))]


def _fault(message: KernelMessage) -> Fault:
    return message.kind, message.code, message.description.severity
