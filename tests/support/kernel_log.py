"""A kernel's log, as the real source would read it."""

import msgspec

from stallscope_collector.machine import kmsg
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources.kernel import rules
from stallscope_collector.sources.kernel.log import BOOT_ID, KernelLog
from tests.collector.nodes import START, filled, machine


def records(*timed_texts, first=0):
    return [f"4,{first + n},{round(second * 10**6)},-;{text}\n" for n, (second, text) in enumerate(timed_texts)]


class Follower:
    """One run of an agent."""

    def __init__(self, *other_sources, bookmark="", boot="boot-a"):
        self.bookmark = bookmark
        self._boot = boot
        self._probes = SourceRunners([KernelLog, *other_sources], bookmarks={"kernel_log": bookmark})
        self._filter = kmsg.KmsgFilter(rules.matters)
        self._ticks = 0
        self.lost = 0

    def read(self, uptime_s, raw_records=(), more=False):
        """Return one tick's events."""
        excerpt = msgspec.structs.replace(self._filter.excerpt(raw_records, round(uptime_s * 10**6)), more=more)
        now = machine(files={BOOT_ID: self._boot}, answers={kmsg.KIND: {kmsg.PATH: msgspec.to_builtins(excerpt)}})
        self._ticks += 1
        rows = self._probes.sample_in_turn(now, START + 30 * self._ticks)  # Health is reported every 30 s.
        health = next(row for row in rows if row.table == "source_health" and row.source == "kernel_log")
        assert health.status == "ok", health.detail
        self.lost += health.dropped_values
        events = [filled(row) for row in rows if row.table == "event"]
        for event in events:
            self.bookmark = event.pop("bookmark", self.bookmark)
        return events

    def read_all(self, raw_records, uptime_s=10**7):
        return self.read(uptime_s, raw_records) + [event for _ in range(3) for event in self.read(uptime_s)]


def pick(events, *columns):
    return [tuple(event.get(column) for column in columns) for event in events]
