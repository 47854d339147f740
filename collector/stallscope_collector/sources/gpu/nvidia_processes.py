"""Lists the processes on an NVIDIA GPU. Where the GPU is shared, it also measures the work of each."""

from collections import defaultdict
from collections.abc import Iterable

import pynvml

from stallscope_collector.machine import Machine
from stallscope_collector.sources import GpuProcess, Workload
from stallscope_collector.sources.gpu.nvml_values import NvmlValues
from stallscope_collector.sources.host.processes import read_stat
from stallscope_collector.sources.values import MIB

PROCESSES = "nvmlDeviceGetComputeRunningProcesses()"
MPS_CLIENTS = "nvmlDeviceGetMPSComputeRunningProcesses()"
PROCESS_UTILISATION = "nvmlDeviceGetProcessUtilization()"
MPS_SERVER = "nvidia-cuda-mps"  # The kernel keeps 15 characters of a name.
NO_MIG_INSTANCE = 2**32 - 1


def parse(answer: object) -> list[GpuProcess] | None:
    """The processes in one of NVML's lists, or None if it gave an error."""
    if not isinstance(answer, list):
        return None
    processes = []
    for fields in (NvmlValues(each) for each in answer if isinstance(each, dict)):
        if pid := fields.number("pid"):
            instance = fields.number("gpuInstanceId")
            memory = fields.number("usedGpuMemory", times=1 / MIB)
            processes.append(GpuProcess(pid, None if instance == NO_MIG_INSTANCE else instance, memory))
    return processes


class MpsServers:
    """Finds the MPS servers on one GPU. NVML may list a server in place of the jobs that it runs kernels for."""

    def __init__(self, index: int) -> None:
        self._index = index
        self._names: dict[int, str | None] = {}
        self.pids: set[int] = set()
        self.clients: set[int] = set()

    def replace_with_clients(self, machine: Machine, listed: list[GpuProcess]) -> list[GpuProcess]:
        self._names = {each.pid: self._name(machine, each.pid) for each in listed}
        self.pids = {pid for pid, name in self._names.items() if name == MPS_SERVER}
        self.clients = set()
        if not self.pids or (clients := parse(machine.nvml(self._index, [MPS_CLIENTS])[MPS_CLIENTS])) is None:
            return listed
        self.clients = {each.pid for each in clients}
        return [each for each in listed if each.pid not in self.pids | self.clients] + clients

    def _name(self, machine: Machine, pid: int) -> str | None:
        if pid in self._names:
            return self._names[pid]
        return stat.name if (stat := read_stat(machine, pid)) else None


def are_of_several(workloads: Iterable[Workload], processes: list[GpuProcess]) -> bool:
    pids = {each.pid for each in processes}
    return len(pids) > 1 and sum(not pids.isdisjoint(workload.gpu_pids) for workload in workloads) > 1


def with_own_utilisation(
    machine: Machine, index: int, processes: list[GpuProcess], mps: MpsServers, card_pct: int | None
) -> list[GpuProcess]:
    """NVML leaves out a process that did no work. That is 0 only if the work of the card is accounted for."""
    values = NvmlValues(machine.nvml(index, [PROCESS_UTILISATION]))
    samples = _mean_by_pid(values.answers[PROCESS_UTILISATION])
    working = {pid for pid, (utilisation, _) in samples.items() if utilisation}
    answered = values.error(PROCESS_UTILISATION) in (None, pynvml.NVML_ERROR_NOT_FOUND)
    accounted_for = answered and (bool(working) or card_pct == 0)
    hidden = mps.clients - working if working & mps.pids else set()  # Their work is booked to the server.
    measured = []
    for each in processes:
        known = accounted_for and each.pid not in hidden
        utilisation, memory = samples.get(each.pid, (0, 0)) if known else (None, None)
        sharing = "mps" if each.pid in mps.clients else "time_slicing"
        measured.append(
            each._replace(sharing=sharing, own_utilisation_pct=utilisation, own_memory_utilisation_pct=memory)
        )
    return measured


def _mean_by_pid(answer: object) -> dict[int, tuple[int, int]]:
    """Each process's utilisation and memory utilisation. `smUtil` is a share of time, not of SMs."""
    samples = defaultdict(list)
    for fields in map(NvmlValues, answer if isinstance(answer, list) else ()):
        pid, utilisation, memory = map(fields.number, ("pid", "smUtil", "memUtil"))
        if pid and utilisation is not None and memory is not None:
            samples[pid].append((utilisation, memory))
    return {
        pid: (round(sum(pair[0] for pair in pairs) / len(pairs)), round(sum(pair[1] for pair in pairs) / len(pairs)))
        for pid, pairs in samples.items()
    }
