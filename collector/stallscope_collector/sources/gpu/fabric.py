"""Checks NVIDIA's Fabric Manager, the GPUs' registration with it, and the kernel modules for GPUDirect."""

from stallscope_collector.machine import Machine, entries_optional, read_optional
from stallscope_collector.sources import AbsentError, Readings, Source, Unreadable
from stallscope_collector.sources.gpu import pci, providers
from stallscope_collector.sources.gpu.nvidia import NvidiaGpu
from stallscope_collector.sources.gpu.nvidia_identity import FABRIC, is_registered
from stallscope_collector.tables.gpu import GpuFabric

SWITCHES = "/proc/driver/nvidia-nvswitch/devices"
MANAGER = "nv-fabricmanage"  # The kernel keeps 15 characters of a name.


class GpuFabricSource(Source):
    name = "gpu_fabric"
    period_s = 30
    patience_s = 10
    _manager_pid = "1"

    def sample(self, machine: Machine, tick: int) -> Readings:
        if not pci.has_nvidia_driver(machine):
            raise AbsentError("no NVIDIA driver is loaded")
        switches = len(entries_optional(machine, SWITCHES))
        running = self._manager_runs(machine) if switches else None
        if switches and running is None:
            yield Unreadable("whether Fabric Manager runs (run in the host's PID namespace, and not under hidepid)")
        registered = self._registrations()
        yield GpuFabric(
            nvswitches=switches,
            fabric_manager_running=running,
            gpus_registered=registered.count(True) if registered else None,
            gpus_unregistered=registered.count(False) if registered else None,
            peermem_loaded=_loaded(machine, "nvidia_peermem", "nv_peer_mem"),
            nvidia_fs_loaded=_loaded(machine, "nvidia_fs"),
        )

    def _manager_runs(self, machine: Machine) -> int | None:
        if _name(machine, self._manager_pid) == MANAGER:
            return 1
        for pid in filter(str.isdigit, entries_optional(machine, "/proc")):
            if _name(machine, pid) == MANAGER:
                self._manager_pid = pid
                return 1
        return 0 if _name(machine, "2") == "kthreadd" else None  # If kernel threads are visible, all are.

    def _registrations(self) -> list[bool]:
        gpus = [each.identity for each in providers.readers(self.findings) if isinstance(each, NvidiaGpu) and each.uuid]
        return [is_registered(gpu) for gpu in gpus if gpu.number(FABRIC, "state")]


def _name(machine: Machine, pid: str) -> str:
    return read_optional(machine, f"/proc/{pid}/comm").strip()


def _loaded(machine: Machine, *modules: str) -> int:
    return int(any(read_optional(machine, f"/sys/module/{name}/initstate").strip() == "live" for name in modules))


SOURCE = GpuFabricSource
