"""Which workload holds each GPU."""

from collections.abc import Collection
from typing import NamedTuple

from stallscope_collector.machine import Machine
from stallscope_collector.sources import GpuProcess, Readings, SharedState, Source, Stage, Unreadable, Workload
from stallscope_collector.sources.host import cgroup_tree, processes
from stallscope_collector.tables.gpu import GpuHolder

PROCESS_TREE = "pid:"


class ProcessCgroup(NamedTuple):
    workload: str
    cgroup: str | None
    folders: dict[str, str]


class Holders(Source):
    name = "holders"
    stage = Stage.HOLDERS

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._cgroups: dict[int, ProcessCgroup] = {}

    def sample(self, machine: Machine, tick: int) -> Readings:
        on_gpus = self._processes_by_gpu(machine, tick)
        pids = {process.pid for on_gpu in on_gpus.values() for process in on_gpu}
        if pids != self._cgroups.keys():
            self._cgroups = {pid: self._find_cgroup(machine, pid, pids) for pid in sorted(pids)}

        workloads: dict[str, Workload] = {}
        for pid, found in self._cgroups.items():
            workloads.setdefault(found.workload, Workload(found.workload, found.folders)).gpu_pids.add(pid)
        self.findings.workloads = list(workloads.values())

        for gpu, on_gpu in on_gpus.items():
            if not on_gpu:
                yield GpuHolder(gpu=gpu)
            for process in on_gpu:
                found = self._cgroups[process.pid]
                yield GpuHolder(gpu=gpu, cgroup=found.cgroup, workload=found.workload, **process._asdict())
        if any(found.cgroup is None for found in self._cgroups.values()):
            yield Unreadable(
                "the cgroup of a process on a GPU (run in the host's PID namespace, and not under hidepid)"
            )

    def _processes_by_gpu(self, machine: Machine, tick: int) -> dict[str, list[GpuProcess]]:
        """A GPU that does not answer is still held by those of its last processes that are alive."""
        on_gpus = {}
        for gpu, listed in self.findings.gpu_processes.copy().items():
            if listed.tick == tick:
                on_gpus[gpu] = listed.processes
            elif alive := [each for each in listed.processes if processes.read_stat(machine, each.pid)]:
                on_gpus[gpu] = [each.without_readings() for each in alive]
        return on_gpus

    def _find_cgroup(self, machine: Machine, pid: int, gpu_pids: Collection[int]) -> ProcessCgroup:
        known = self._cgroups.get(pid)
        if known and known.folders:
            return known
        cgroups = cgroup_tree.memberships(machine, pid) or cgroup_tree.search(machine, pid)
        if known and not cgroups:
            return known  # The process is exiting.
        if roots := cgroup_tree.job_roots(cgroups):
            hierarchy = next(iter(roots))
            return ProcessCgroup(roots[hierarchy], cgroups[hierarchy], cgroup_tree.job_folders(cgroups))
        root = processes.root_process(machine, pid, gpu_pids)
        if known and known.workload != f"{PROCESS_TREE}{pid}":
            return known  # A rank that outlives its siblings stays in their job.
        return ProcessCgroup(f"{PROCESS_TREE}{root}", next(iter(cgroups.values()), None), {})


SOURCE = Holders
