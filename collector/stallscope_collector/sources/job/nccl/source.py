"""Asks NCCL which ranks of a waiting job are behind or gone. Only one node of the job asks."""

import errno
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

from stallscope_collector.machine import Machine, job_sockets, nccl_ras, proc_sockets
from stallscope_collector.machine.job_sockets import Socket
from stallscope_collector.machine.sock_diag import ESTABLISHED, LISTEN
from stallscope_collector.sources import (
    Port,
    Readings,
    SharedState,
    Source,
    SourceOptions,
    Stage,
    Unreadable,
    Workload,
)
from stallscope_collector.sources.job.nccl import json_format, text_format
from stallscope_collector.sources.job.query_schedule import QuerySchedule

START_UP_S = 300  # NCCL has crashed when asked while it started. A job that waits this long is stuck anyway.
KEEP_ALIVE_MS = 3000  # NCCL sends one each second.
MOST_SOCKETS = 20_000
LOOPBACK_OF_ANY = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class NcclOptions(SourceOptions, frozen=True, kw_only=True):
    ports: tuple[Port, ...] = (28028,)
    """Those that jobs have in `NCCL_RAS_ADDR`."""
    old_releases: bool = False
    """Also ask NCCL before 2.29. Releases 2.26 to 2.28 can crash the job when they are asked."""


class NcclRas(Source):
    name = "nccl"
    stage = Stage.WORKLOADS
    Options = NcclOptions
    period_s = 5
    patience_s = 120

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._schedule = QuerySchedule(findings)
        self._failures: dict[str, list[Unreadable]] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        waiting = self.findings.waiting_jobs.get(tick, [])
        self._failures = {job.workload.name: self._failures.get(job.workload.name, []) for job in waiting}
        started = (job for job in waiting if job.has_worked or tick - job.since >= START_UP_S)
        for job in self._schedule.due(started, tick):
            failures = self._failures[job.workload.name] = []
            try:
                yield from self._ask(machine, job.workload)
            except (FileNotFoundError, ProcessLookupError):
                continue  # It has just ended.
            except PermissionError:
                failures.append(Unreadable("NCCL's status, which needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"))
            except (OSError, ValueError) as error:
                reason = error.strerror if isinstance(error, OSError) else f"its answer is not understood: {error}"
                failures.append(Unreadable(f"NCCL's status of {job.workload.name} ({reason})"))
        for failures in self._failures.values():
            yield from failures

    def _ask(self, machine: Machine, workload: Workload) -> Readings:
        options, pids = self.findings.options[self.name], workload.gpu_pids
        in_pod = proc_sockets.namespace(machine, min(pids)) != proc_sockets.namespace(machine, "self")
        inodes = set[int]()
        for pid in sorted(pids):
            with suppress(FileNotFoundError):
                inodes.update(proc_sockets.open_sockets(machine, pid).inodes)
        pid_in_pod = min(pids) if in_pod else None
        sockets = job_sockets.read(machine, f"{self.name} {min(pids)}", pid_in_pod, inodes, MOST_SOCKETS)
        listeners = [each for each in sockets if each.state == LISTEN and each.port in options.ports]
        if listeners and not another_node_asks(sockets):
            address, port = _loopback_address(listeners)
            text = nccl_ras.ask(machine, address, port, pids, pid_in_pod, old_releases=options.old_releases)
            yield from (json_format if text.startswith("{") else text_format).parse(text).rows(workload.name)


def another_node_asks(sockets: Sequence[Socket]) -> bool:
    """The node with the lowest address asks, and agents can tell that without talking to each other.

    NCCL links a job's processes in the order of their addresses, each connecting to the next, and keeps the links
    alive. So every node but the lowest hears from a lower one. If that one falls silent, the next takes over.
    """
    listening = {each.port for each in sockets if each.state == LISTEN}
    return any(
        ip_address(each.peer).packed < ip_address(each.address).packed
        for each in sockets
        if each.state == ESTABLISHED and each.port in listening
        if not each.statistics or each.statistics.since_received_ms < KEEP_ALIVE_MS
    )


def _loopback_address(listeners: Sequence[Socket]) -> tuple[str, int]:
    """A job can claim any address, so only loopback is ever contacted."""
    for each in listeners:
        if ip_address(address := LOOPBACK_OF_ANY.get(each.address, each.address)).is_loopback:
            return address, each.port
    raise OSError(errno.EADDRNOTAVAIL, "it must listen on localhost")


SOURCE = NcclRas
