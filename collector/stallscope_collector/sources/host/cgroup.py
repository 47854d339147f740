"""The totals that the kernel keeps for each workload's cgroup."""

import re

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.sources import Readings, SharedState, Source, Stage, Unreadable, Workload
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.host.cgroup_tree import VERSION_2
from stallscope_collector.sources.values import MIB, PRESSURES, divided, integer, named_numbers, pressure_ms
from stallscope_collector.tables.host import Cgroup


class Cgroups(Source):
    name = "cgroup"
    stage = Stage.WORKLOADS

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters()

    def sample(self, machine: Machine, tick: int) -> Readings:
        self._counters.begin_round(machine.monotonic_ms())
        for workload in self.findings.workloads:
            if not workload.cgroups:
                continue
            levels = _levels(machine, workload)
            used = levels.pop("memory_used_mib")
            yield Cgroup(
                workload=workload.name, memory_used_mib=used, **self._counters.increases(workload.name, levels)
            )
            if levels["io_pressure_ms"] is None:
                yield Unreadable("a job's pressure, which needs cgroup v2 and psi=1; its tasks are sampled instead")


def _levels(machine: Machine, workload: Workload) -> dict[str, int | None]:
    """Each controller is in one version only, so a value comes from whichever has it."""

    def read(controller: str, name: str) -> str:
        folder = workload.cgroups.get(controller)
        return read_optional(machine, f"{folder}/{name}") if folder else ""

    cpu = named_numbers(read(VERSION_2, "cpu.stat")) | named_numbers(read("cpu", "cpu.stat"))
    memory = read("memory", "memory.usage_in_bytes") or read(VERSION_2, "memory.current")
    io = read("blkio", "blkio.throttle.io_service_bytes_recursive") or read(VERSION_2, "io.stat")
    levels = {
        "cpu_ms": _milliseconds(cpu.get("usage_usec"), integer(read("cpuacct", "cpuacct.usage"))),
        "cpu_throttled_ms": _milliseconds(cpu.get("throttled_usec"), cpu.get("throttled_time")),
        "memory_used_mib": divided(integer(memory), MIB),
        "disk_read_kib": _device_kib(io, "rbytes=| Read "),
        "disk_written_kib": _device_kib(io, "wbytes=| Write "),
    }
    for resource in PRESSURES:
        levels[f"{resource}_pressure_ms"] = pressure_ms(read(VERSION_2, f"{resource}.pressure"))
    return levels


def _milliseconds(microseconds: int | None, nanoseconds: int | None) -> int | None:
    return divided(nanoseconds, 10**6) if microseconds is None else microseconds // 1000


def _device_kib(text: str, marker: str) -> int | None:
    by_device = re.findall(rf"(?:{marker})(\d{{1,20}})\b", text, re.ASCII)
    return sum(map(int, by_device)) // 1024 if by_device else None


SOURCE = Cgroups
