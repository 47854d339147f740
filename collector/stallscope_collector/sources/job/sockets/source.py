"""Reads the TCP sockets of each waiting job, in whichever network namespace it runs."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_network

import msgspec

from stallscope_collector.machine import Machine, job_sockets, proc_sockets, read_optional
from stallscope_collector.schema import Name
from stallscope_collector.sources import (
    Port,
    Readings,
    SharedState,
    Source,
    SourceOptions,
    Stage,
    Unreadable,
    WaitingJob,
)
from stallscope_collector.sources.job.sockets.job_meter import JobMeter
from stallscope_collector.sources.network import tcp

DESCRIPTORS_PER_S = 1000  # For the whole node.
SOCKETS_PER_JOB = 256
SOCKETS_PER_S = 1000
NAMESPACES_PER_S = 2
LONGEST_PAUSE_S = 10
TCP_SOCKETS = re.compile(r"^TCP6?: inuse (\d{1,9})", re.MULTILINE | re.ASCII)
NO_STATISTICS = Unreadable(
    "a job's exact round-trip times and its waits for object stores, which need the module tcp_diag "
    "and, in a job's own network namespace, CAP_SYS_ADMIN"
)


class SocketOptions(SourceOptions, frozen=True, kw_only=True):
    ports: tuple[Port, ...] = (80, 443, 7480, 8080, 8333, 9000, 9020, 9021)
    """Those of HTTP servers. A server on another port is recognised once the job has downloaded from it."""
    names: dict[str, Name] = msgspec.field(default_factory=dict)
    """A name for each address or network of a store that has many addresses."""

    def __post_init__(self) -> None:
        for network in self.names:
            ip_network(network)


class JobSockets(Source):
    name = "job_sockets"
    stage = Stage.WORKLOADS
    Options = SocketOptions

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._jobs: dict[str, JobMeter] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        waiting, options = self.findings.waiting_jobs.get(tick, []), self.findings.options[self.name]
        self._jobs = {
            job.workload.name: self._jobs.get(job.workload.name) or JobMeter(options.ports, options.names)
            for job in waiting
        }
        namespaces = self._namespaces(machine) if waiting else {}
        users, by_namespace = Counter(namespaces.values()), defaultdict[int, list[WaitingJob]](list)
        for job in waiting:
            if job.workload.name in namespaces:
                by_namespace[namespaces[job.workload.name]].append(job)
        for turn, (namespace, jobs) in enumerate(by_namespace.items()):
            pid = None if namespace == namespaces.get(None) else min(jobs[0].workload.gpu_pids)
            if (tick + turn) % _pause_s(machine, pid, len(by_namespace)):
                continue
            with suppress(FileNotFoundError, ProcessLookupError):  # The job has just ended.
                if pid and users[namespace] == 1:
                    yield from self._read_own(machine, jobs[0].workload.name, pid)
                else:
                    yield from self._read_shared(machine, jobs, pid)

    def _namespaces(self, machine: Machine) -> dict[str | None, int]:
        """Each workload's by its name, and the agent's under None."""
        pids: dict[str | None, int | str] = {each.name: min(each.gpu_pids) for each in self.findings.workloads}
        found = {}
        for name, pid in (pids | {None: "self"}).items():
            with suppress(OSError):
                found[name] = proc_sockets.namespace(machine, pid)
        return found

    def _read_own(self, machine: Machine, workload: str, pid: int) -> Readings:
        meter = self._jobs[workload]
        sockets = job_sockets.read(machine, self.name, pid, None, SOCKETS_PER_JOB)
        row, endpoint_rows = meter.rows(workload, sockets, machine.monotonic_ms())
        row.own_namespace = 1
        if sockets and not any(each.statistics for each in sockets):
            counts = meter.namespace_counters.since_last(machine.monotonic_ms(), tcp.read_counters(machine, pid))
            row.segments_out, row.retransmits = counts["segments_out"], counts["retransmits"]
            yield NO_STATISTICS
        yield from (row, *endpoint_rows)

    def _read_shared(self, machine: Machine, jobs: Sequence[WaitingJob], pid: int | None) -> Readings:
        owned, share = {}, max(1, DESCRIPTORS_PER_S // len(self._jobs))
        for job in jobs:
            try:
                owned[job.workload.name] = self._jobs[job.workload.name].ownership.inodes(machine, job.pids, share)
            except PermissionError:
                yield Unreadable("a job's connections, which need CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH")
        inodes = set[int]().union(*owned.values())
        sockets = job_sockets.read(machine, self.name, pid, inodes, SOCKETS_PER_JOB * len(jobs)) if inodes else []
        for workload, its_own in owned.items():
            its_sockets = [each for each in sockets if each.inode in its_own]
            row, endpoint_rows = self._jobs[workload].rows(workload, its_sockets, machine.monotonic_ms())
            row.own_namespace = 0
            yield from (row, *endpoint_rows)
        if sockets and not any(each.statistics for each in sockets):
            yield NO_STATISTICS


def _pause_s(machine: Machine, pid: int | None, namespaces: int) -> int:
    """For each reading the kernel walks its whole table of connections, and lists all those of the namespace."""
    texts = (read_optional(machine, f"/proc/{pid or 'self'}/net/{name}") for name in ("sockstat", "sockstat6"))
    sockets = sum(map(int, TCP_SOCKETS.findall("".join(texts))))
    return min(LONGEST_PAUSE_S, math.ceil(namespaces / NAMESPACES_PER_S) + sockets // SOCKETS_PER_S)


SOURCE = JobSockets
