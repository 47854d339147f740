"""What all the threads of a waiting job sleep in. Data loaders are often threads, which `tasks` does not see."""

import functools
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from stallscope_collector.machine import Machine, entries_optional, read_optional
from stallscope_collector.sources import Readings, SharedState, Source, Stage, WaitingJob
from stallscope_collector.sources.host.processes import read_stat
from stallscope_collector.sources.host.wait_channels import HIDDEN, Wait, classify, is_fuse
from stallscope_collector.tables.waits import JobThreads

THREADS_PER_S = 256  # For the whole node.
REMEMBERED_S = 30
STOPPED_STATES = ("T", "t")

Thread = tuple[int, int]
"""The id of its process, and its own."""


class ThreadWaits(Source):
    name = "job_threads"
    stage = Stage.WORKLOADS

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._samplers: dict[str, _ThreadSampler] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        jobs = {job.workload.name: job for job in self.findings.waiting_jobs.get(tick, [])}
        self._samplers = {name: self._samplers.get(name) or _ThreadSampler() for name in jobs}
        for name, job in jobs.items():
            if row := self._samplers[name].row(machine, job, max(2, THREADS_PER_S // len(jobs)), tick):
                yield row


class _ThreadSampler:
    """Reads a job's threads in turn. Those found waiting for storage are read every time, as they are its loaders."""

    def __init__(self) -> None:
        self._last_read: Thread = 0, 0
        self._loaders: dict[Thread, int] = {}
        self._sees_channels = False

    def row(self, machine: Machine, job: WaitingJob, most: int, tick: int) -> JobThreads | None:
        self._loaders = {thread: at for thread, at in self._loaders.items() if tick - at < REMEMBERED_S}
        loaders = list(self._loaders)[: most // 2]
        others = (thread for thread in _in_turn(machine, job.pids, self._last_read) if thread not in loaders)
        threads = [*loaders, *islice(others, most - len(loaders))]
        self._last_read = threads[-1] if threads else self._last_read
        read = {thread: _read(machine, thread) for thread in threads}
        waits = {thread: (channel, wait) for thread, (channel, wait) in read.items() if channel}
        self._sees_channels |= any(channel not in HIDDEN for channel, _ in waits.values())
        if not (waits and self._sees_channels):
            return None  # The source `tasks` says which privilege is missing.
        in_storage = {thread: channel for thread, (channel, wait) in waits.items() if wait is Wait.STORAGE}
        self._loaders |= dict.fromkeys(in_storage, tick)
        counts = Counter(wait for _, wait in waits.values())
        ranks = filter(None, (read_stat(machine, pid) for pid in job.workload.gpu_pids))
        return JobThreads(
            workload=job.workload.name,
            sampled=len(waits),
            waiting_for_storage=counts[Wait.STORAGE],
            waiting_for_fuse=sum(map(is_fuse, in_storage.values())),
            waiting_for_memory=counts[Wait.MEMORY],
            in_io_uring=counts[Wait.IO_URING],
            stopped=sum(stat.state in STOPPED_STATES for stat in ranks),
            wait_channel=next((channel for channel, _ in Counter(in_storage.values()).most_common(1)), None),
        )


def _in_turn(machine: Machine, pids: list[int], after: Thread) -> Iterator[Thread]:
    """Every thread once, beginning after the given one. A process is listed only when its turn comes."""

    @functools.cache
    def threads(pid: int) -> list[Thread]:
        return sorted((pid, int(name)) for name in entries_optional(machine, f"/proc/{pid}/task") if name.isdecimal())

    yield from (thread for pid in pids if pid >= after[0] for thread in threads(pid) if thread > after)
    yield from (thread for pid in pids if pid <= after[0] for thread in threads(pid) if thread <= after)


def _read(machine: Machine, thread: Thread) -> tuple[str, Wait]:
    """The state costs more to read than the channel, so it is read only where it matters."""
    path = "{}/task/{}".format(*thread)
    channel = read_optional(machine, f"/proc/{path}/wchan").strip()
    stat = read_stat(machine, path) if _state_matters(channel) else None
    return channel, classify(stat.state if stat else "S", channel)


@functools.lru_cache(maxsize=1024)
def _state_matters(channel: str) -> bool:
    return bool({classify("D", channel), classify("I", channel)} - {classify("S", channel), Wait.OTHER, Wait.PEER})


SOURCE = ThreadWaits
