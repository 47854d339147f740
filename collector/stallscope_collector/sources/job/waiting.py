"""Decides which workloads have GPUs that wait. Threads, sockets and NCCL are read only for those."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from stallscope_collector.machine import Machine
from stallscope_collector.sources import Readings, SharedState, Source, Stage, WaitingJob, Workload
from stallscope_collector.sources.host.membership import Membership

WINDOW_S = 5
LEAST_WAITING_S = 2  # Within the window. A single dip is normal.
OLDEST_ROW_S = 2
REMEMBERED_S = 120
# Percent of utilisation, of SM activity and of the power limit below which a GPU is in each condition.
WAITING = 80, 70, 65
STOPPED = 5, 5, 25


class _Activity(NamedTuple):
    """That of a GPU, or of a MIG instance."""

    utilisation_pct: int | None
    sm_active_permille: int | None
    power_w: int | None = None
    power_limit_w: int | None = None


class WaitingJobs(Source):
    name = "waiting"
    stage = Stage.HOLDERS  # Sources of one stage run in the order of their modules, so this follows `holders`.

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._membership = Membership()
        self._histories: dict[str, _History] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        workloads = self.findings.workloads
        self._histories = {each.name: self._histories.get(each.name) or _History() for each in workloads}
        for workload in workloads:
            self._histories[workload.name].add(self._gpus(workload, tick), tick)
        members = self._membership.pids(machine, [each for each in workloads if self._histories[each.name].since])
        jobs = [
            WaitingJob(each, members[each.name], history.since, history.waited[-1], history.has_worked)
            for each in workloads
            if (history := self._histories[each.name]).since
        ]
        recent = {at: each for at, each in self.findings.waiting_jobs.items() if 0 < tick - at <= REMEMBERED_S}
        self.findings.waiting_jobs = recent | ({tick: jobs} if jobs else {})
        return iter(())

    def _gpus(self, workload: Workload, tick: int) -> list[_Activity]:
        gpus = []
        for uuid, listed in self.findings.gpu_processes.copy().items():
            process = next((each for each in listed.processes if each.pid in workload.gpu_pids), None)
            read_at, card = self.findings.gpu_rows.get(uuid, (0, None))
            if process and card and tick - read_at <= OLDEST_ROW_S:
                instance = process.own_utilisation_pct, process.own_sm_active_permille
                whole = card.utilisation_pct, card.sm_active_permille, card.power_w, card.power_limit_w
                gpus.append(_Activity(*instance) if process.sharing == "mig" else _Activity(*whole))
        return gpus


class _History:
    """One workload's last seconds."""

    def __init__(self) -> None:
        self.waited = deque[bool](maxlen=WINDOW_S)
        self._stopped_s = 0
        self.since: int | None = None
        self.has_worked = False

    def add(self, gpus: Sequence[_Activity], tick: int) -> None:
        # One GPU is enough: the rank that holds the others up can look busy.
        self.waited.append(any(_below(gpu, *WAITING) for gpu in gpus))
        self._stopped_s = self._stopped_s + 1 if gpus and all(_below(gpu, *STOPPED) for gpu in gpus) else 0
        self.has_worked |= bool(gpus) and not self._stopped_s
        if sum(self.waited) < LEAST_WAITING_S:
            self.since = None
        elif self._stopped_s == WINDOW_S:
            self.since = tick - WINDOW_S + LEAST_WAITING_S
        else:
            self.since = self.since or tick


def _below(gpu: _Activity, utilisation_pct: int, sm_active_pct: int, power_pct: int) -> bool:
    """A kernel that spins in a collective shows full utilisation, but little SM activity and little power."""
    if gpu.utilisation_pct is not None and gpu.utilisation_pct < utilisation_pct:
        return True
    if gpu.sm_active_permille is not None:
        return gpu.sm_active_permille < sm_active_pct * 10
    return bool(gpu.power_w and gpu.power_limit_w and gpu.power_w * 100 < gpu.power_limit_w * power_pct)


SOURCE = WaitingJobs
