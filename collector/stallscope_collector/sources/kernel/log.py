"""Faults that only the kernel's log tells of."""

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
    patience_s = 600  # It cannot block, and the events of a call that is given up on would be lost.

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._reader = kmsg.KmsgReader(rules.matters)
        self._interpreter = Interpreter()
        self._clock = LogClock()
        self._bursts: EventGrouper | None = None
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
        bursts = self._bursts = self._bursts or EventGrouper(self._boot, self.findings.bookmarks.get(self.name, ""))
        self._reads += 1
        yield Unparsable(excerpt.lost)

        now_us = self._clock.now_us(excerpt)
        for notice in filter(None, map(self._interpreter.notice, excerpt.records)):
            bursts.add(notice)
        if not excerpt.more:
            bursts.advance(now_us)
        elif not bursts.caught_up:
            return

        unnamed = any(burst.worst.is_about_gpu and not self._gpu(burst) for burst in bursts.ended)
        if bursts.ended and not (unnamed and self._reads <= READS_BEFORE_GPUS_ARE_KNOWN):
            events = [self._event(burst, now_us) for burst in sorted(bursts.ended, key=lambda b: b.first.sequence)]
            events[-1].bookmark, bursts.ended = bursts.bookmark(), []  # A tick's rows are spooled together.
            yield from events

    def _gpu(self, burst: MessageGroup) -> str | None:
        known = self.findings.gpu_by_pci | self._interpreter.gpu_by_pci
        return known.get(burst.worst.address or "") if burst.worst.is_about_gpu else None

    def _event(self, burst: MessageGroup, now_us: int) -> Event:
        return Event(
            source=self.name,
            event_id=f"{self._boot}/{burst.first.sequence}",
            age_ms=max(0, now_us - burst.first.time_us) // 1000,
            kind=burst.worst.kind,
            code=burst.worst.code,
            device=burst.worst.device,
            gpu=self._gpu(burst),
            pid=burst.pid,
            cgroup=burst.worst.cgroup,
            count=max(1, burst.count),
            message=burst.worst.record.text,
            **burst.worst.verdict._asdict(),
        )


SOURCE = KernelLog
