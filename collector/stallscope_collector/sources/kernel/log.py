"""Reads the kernel's log, and reports faults of GPUs, links, drives, file systems and memory as events."""

from stallscope_collector.machine import Machine, kmsg
from stallscope_collector.sources import AbsentError, Readings, SharedState, Source, Stage, Unparsable, Unreadable
from stallscope_collector.sources.kernel import rules
from stallscope_collector.sources.kernel.event_grouping import EventGrouper, MessageGroup
from stallscope_collector.sources.kernel.interpreter import Interpreter
from stallscope_collector.tables.events import Event

BOOT_ID = "/proc/sys/kernel/random/boot_id"
READS_BEFORE_GPUS_ARE_KNOWN = 3


class LogClock:
    """The log's clock is not steered by NTP, and drifts by seconds a day. Each fresh record shows how far."""

    def __init__(self) -> None:
        self._ahead_us = 0
        self._emptied_us: int | None = None

    def now_us(self, excerpt: kmsg.KmsgExcerpt) -> int:
        if excerpt.newest_us is not None:
            self._ahead_us = max(self._ahead_us, excerpt.newest_us - excerpt.now_us)
            if self._emptied_us is not None:
                self._ahead_us = min(self._ahead_us, excerpt.newest_us - self._emptied_us)
        self._emptied_us = None if excerpt.more else excerpt.now_us
        return excerpt.now_us + self._ahead_us


class KernelLog(Source):
    name = "kernel_log"
    stage = Stage.WORKLOADS
    patience_s = 600  # It never blocks, and a timeout would lose the call's events.

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._reader = kmsg.KmsgReader(rules.matters)
        self._interpreter = Interpreter()
        self._clock = LogClock()
        self._grouper: EventGrouper | None = None
        self._boot = ""
        self._reads = 0

    def sample(self, machine: Machine, tick: int) -> Readings:
        try:
            self._boot = self._boot or machine.read(BOOT_ID).strip()
            excerpt = self._reader.read(machine)
        except FileNotFoundError as error:
            raise AbsentError(f"no {kmsg.PATH}; in a container, pass that device in") from error
        except PermissionError:
            yield Unreadable(f"the kernel's log (give the agent CAP_SYSLOG and {kmsg.PATH})")
            return
        grouper = self._grouper = self._grouper or EventGrouper(self._boot, self.findings.bookmarks.get(self.name, ""))
        self._reads += 1
        yield Unparsable(excerpt.lost)

        now_us = self._clock.now_us(excerpt)
        for message in filter(None, map(self._interpreter.interpret, excerpt.records)):
            grouper.add(message)
        if not excerpt.more:
            grouper.advance(now_us)
        elif not grouper.caught_up:
            return

        lacks_uuid = any(group.worst.is_about_gpu and not self._gpu(group) for group in grouper.ended)
        if grouper.ended and not (lacks_uuid and self._reads <= READS_BEFORE_GPUS_ARE_KNOWN):
            events = [self._event(group, now_us) for group in sorted(grouper.ended, key=lambda b: b.first.sequence)]
            events[-1].bookmark, grouper.ended = grouper.bookmark(), []  # A tick's rows are spooled together.
            yield from events

    def _gpu(self, group: MessageGroup) -> str | None:
        known = self.findings.gpu_by_pci | self._interpreter.gpu_by_pci
        return known.get(group.worst.address or "") if group.worst.is_about_gpu else None

    def _event(self, group: MessageGroup, now_us: int) -> Event:
        return Event(
            source=self.name,
            event_id=f"{self._boot}/{group.first.sequence}",
            age_ms=max(0, now_us - group.first.time_us) // 1000,
            kind=group.worst.kind,
            code=group.worst.code,
            device=group.worst.device,
            gpu=self._gpu(group),
            pid=group.pid,
            cgroup=group.worst.cgroup,
            count=max(1, group.count),
            message=group.worst.record.text,
            **group.worst.description._asdict(),
        )


SOURCE = KernelLog
