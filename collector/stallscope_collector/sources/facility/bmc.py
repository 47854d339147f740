"""Code for BMCs that Redfish and IPMI share: finding the inlet sensor, and turning the event log into events."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from stallscope_collector.sources import SharedState, Unreadable
from stallscope_collector.tables.events import Event
from stallscope_collector.tables.facility import NodePower

LOG_PERIOD_S = 60
NEWEST_ENTRIES = 50
NEWEST_AT_FIRST_START = 10
LONGEST_MESSAGE = 300

_INLET_WORDS = {"inlet", "intake", "ambient", "amb"}
_FILLER_WORDS = {"temp", "temperature", "system", "sys", "chassis", "front", "panel", "air", "fcb"}


class _Topic(NamedTuple):
    kind: str
    pattern: str
    layer: str | None
    meaning: str
    action: str | None


_TOPICS = (
    _Topic("bmc_leak", r"leak", "facility", "Coolant leak detection", "Inspect the node and its manifold at once."),
    _Topic("bmc_memory", r"\becc\b|dimm|memory", "hardware", "Host memory", "If it repeats, replace the module."),
    _Topic("bmc_cooling", r"temp|therm|\bfan", "facility", "Temperature or fans", "Check the fans and the inlet air."),
    _Topic("bmc_drive", r"\bdrive\b|\bdisk\b|\bhdd|\bssd|nvme", "storage", "A drive", "Replace it if it has failed."),
    _Topic("bmc_power", r"power (suppl|unit)|\bpsu|\bac lost", "facility", "Power supply", "Check supplies and feeds."),
    _Topic(
        "bmc_hardware", r"processor|\bcpu|\bpci|\bgpu|\bbus\b", "hardware", "A processor or bus", "Run diagnostics."
    ),
    _Topic("bmc_other", r"", None, "Another entry of the BMC's log", None),
)


def is_inlet(name: str) -> bool:
    """Whether a sensor's name means room air. The inlet of a GPU, supply or board is warmer."""
    words = set(re.findall(r"[a-z]+", name.lower().replace("system board", ""))) - _FILLER_WORDS
    return bool(words) and words <= _INLET_WORDS


def worst(statuses: Iterable[str]) -> str:
    return min(statuses, key=("absent", "critical", "warning", "ok", "unknown").index)


def unmeasured(row: NodePower) -> Iterator[Unreadable]:
    if row.power_w is None:
        yield Unreadable("the node's power: if the BMC has a sensor for it, name that in `power_sensor`")
    if row.inlet_deci_c is None:
        yield Unreadable("the inlet temperature: if the BMC has a sensor for it, name that in `inlet_sensor`")


class LogEntry(NamedTuple):
    key: str
    """Its id with its time as written, because ids start again when a log is cleared."""
    time: float | None
    severity: str
    message: str


class EventLog:
    """Turns the newest entries of a BMC's log into events, each only once."""

    def __init__(self, findings: SharedState, source: str, target: str) -> None:
        self._source = source
        self._target = target
        self._bookmark = findings.bookmarks.get(source)
        self._read_at: int | None = None

    def new_events(self, oldest_first: Sequence[LogEntry], tick: int) -> list[Event]:
        keys = [entry.key for entry in oldest_first]
        if self._bookmark in keys:
            new = oldest_first[len(keys) - keys[::-1].index(self._bookmark) :]
        else:
            first_start = self._bookmark is None and self._read_at is None
            new = oldest_first[-(NEWEST_AT_FIRST_START if first_start else NEWEST_ENTRIES) :]
        counts = Counter(entry.message for entry in new)
        first = {entry.message: entry for entry in reversed(new)}
        last = {entry.message: entry for entry in new}
        events = [
            self._event(first[entry.message], entry, counts[entry.message], tick)
            for entry in new
            if last[entry.message] is entry
        ]
        self._bookmark, self._read_at = keys[-1] if keys else self._bookmark, tick
        return events

    def _event(self, first: LogEntry, last: LogEntry, count: int, tick: int) -> Event:
        topic = next(topic for topic in _TOPICS if re.search(topic.pattern, last.message.lower()))
        return Event(
            source=self._source,
            event_id=f"{self._target} {last.key}",
            bookmark=last.key,
            age_ms=self._age_ms(first, tick),
            kind=topic.kind,
            severity=last.severity,
            layer=topic.layer,
            device=self._target,
            count=count,
            meaning=topic.meaning,
            action=None if last.severity == "info" else topic.action,
            message=last.message[:LONGEST_MESSAGE],
        )

    def _age_ms(self, entry: LogEntry, tick: int) -> int | None:
        """A BMC's clock can be years off, but a new entry is no older than the previous poll."""
        age_s = tick - entry.time if entry.time is not None and entry.time <= tick else None
        if self._read_at is not None and (age_s is None or age_s > tick - self._read_at):
            return 0
        return None if age_s is None else round(age_s * 1000)
