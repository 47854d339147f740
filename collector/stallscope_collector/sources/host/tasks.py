"""Each workload's processes: what they use and what they wait for.

Unlike disk counters, this sees network file systems and FUSE. Unlike pressure, it works on every kernel.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.sources import Readings, SharedState, Source, Stage, Unreadable, Workload
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.host.membership import Membership
from stallscope_collector.sources.host.processes import Stat, read_stat
from stallscope_collector.sources.host.wait_channels import HIDDEN, Wait, classify
from stallscope_collector.sources.values import divided, integers, named_numbers
from stallscope_collector.tables.host import Tasks

IO_COLUMNS = {
    "read_call_kib": "rchar",
    "write_call_kib": "wchar",
    "storage_read_kib": "read_bytes",
    "storage_written_kib": "write_bytes",
}


class Process(NamedTuple):
    pid: int
    stat: Stat
    channel: str
    levels: dict[str, int | None]


class TaskSampler(Source):
    name = "tasks"
    stage = Stage.WORKLOADS

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._membership = Membership()
        self._meters: dict[str, _TaskMeter] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        workloads = self.findings.workloads
        self._meters = {each.name: self._meters.get(each.name) or _TaskMeter() for each in workloads}
        members = self._membership.pids(machine, workloads)
        for workload in workloads:
            found = [process for pid in members[workload.name] if (process := _read(machine, pid))]
            if not found:
                yield Unreadable("a job's processes (run in the host's PID namespace, and not under hidepid)")
                continue
            yield self._meters[workload.name].row(workload, found, machine.monotonic_ms())
            if all(process.levels["read_call_kib"] is None for process in found):
                yield Unreadable("a job's reads, writes and waits, which need CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")


def _read(machine: Machine, pid: int) -> Process | None:
    if not (stat := read_stat(machine, pid)):
        return None
    schedule_ns = integers(("running", "ready"), read_optional(machine, f"/proc/{pid}/schedstat").split())
    io = named_numbers(read_optional(machine, f"/proc/{pid}/io"), *IO_COLUMNS.values())
    levels = {column: divided(io.get(name), 1024) for column, name in IO_COLUMNS.items()} | {
        "cpu_ms": stat.cpu_ms,
        "major_faults": stat.major_faults,
        # A kernel without scheduler statistics prints zeros.
        "main_thread_ms": divided(schedule_ns.get("running") or None, 10**6),
        "runqueue_ms": divided(schedule_ns.get("ready") if schedule_ns.get("running") else None, 10**6),
    }
    channel = "" if stat.state == "R" else read_optional(machine, f"/proc/{pid}/wchan").strip()
    return Process(pid, stat, channel, levels)


class _TaskMeter:
    """Turns one workload's processes into a row, and keeps their counters for the next."""

    def __init__(self) -> None:
        self._counters = Counters()
        self._earlier: list[Process] = []
        self._sees_channels = False

    def row(self, workload: Workload, processes: list[Process], now_ms: int) -> Tasks:
        self._counters.begin_round(now_ms)
        used = {each.pid: self._counters.increases((each.pid, each.stat.started), each.levels) for each in processes}
        self._discount_reaped_children(used)
        self._earlier = processes
        helpers = used.keys() - workload.gpu_pids

        def over(pids: Iterable[int], combine: Callable[[list[int]], int], name: str) -> int | None:
            values = [value for pid in pids if pid in used and (value := used[pid][name]) is not None]
            return combine(values) if values else None

        interval_ms = over(used, max, "interval_ms")
        without_helpers = 0 if interval_ms and not helpers else None
        row = Tasks(
            workload=workload.name,
            interval_ms=interval_ms,
            processes=len(processes),
            helper_cpu_ms=over(helpers, sum, "cpu_ms") if helpers else without_helpers,
            busiest_helper_ms=over(helpers, max, "cpu_ms") if helpers else without_helpers,
            busiest_main_thread_ms=over(workload.gpu_pids, max, "main_thread_ms"),
            longest_runqueue_ms=over(used, max, "runqueue_ms"),
            wait_channel=None,
            **{column: over(used, sum, column) for column in ("cpu_ms", "major_faults", *IO_COLUMNS)},
        )
        self._count_waits(row, workload, processes)
        return row

    def _discount_reaped_children(self, used: dict[int, dict[str, int | None]]) -> None:
        """The kernel adds a child's lifelong I/O to its parent's, as when loaders end with an epoch."""
        ended = {each.pid: each for each in self._earlier if each.pid not in used}
        for child in ended.values():
            reaper = child.stat.parent
            for _ in ended:  # A parent that ended too has passed it on.
                reaper = ended[reaper].stat.parent if reaper in ended else reaper
            if parent := used.get(reaper):
                for column in IO_COLUMNS:
                    if (increase := parent[column]) is not None:
                        parent[column] = max(0, increase - (child.levels[column] or 0))

    def _count_waits(self, row: Tasks, workload: Workload, processes: list[Process]) -> None:
        row.blocked = sum(process.stat.state == "D" for process in processes)
        self._sees_channels |= any(process.channel not in HIDDEN for process in processes)
        if not self._sees_channels:
            return
        waits = [(process, classify(process.stat.state, process.channel)) for process in processes]
        row.waiting_for_storage = sum(wait is Wait.STORAGE for _, wait in waits)
        row.waiting_for_memory = sum(wait is Wait.MEMORY for _, wait in waits)
        row.waiting_for_peer = sum(wait is Wait.PEER and each.pid in workload.gpu_pids for each, wait in waits)
        channels = Counter(each.channel for each, wait in waits if each.stat.state == "D" or wait is Wait.STORAGE)
        row.wait_channel = next((channel for channel, _ in channels.most_common() if channel not in HIDDEN), None)


SOURCE = TaskSampler
