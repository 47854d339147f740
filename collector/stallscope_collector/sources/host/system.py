"""The node's CPUs, memory and pressure."""

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.sources import Readings, SharedState, Source, Unreadable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.host.processes import MS_PER_CLOCK_TICK
from stallscope_collector.sources.values import PRESSURES, divided, integers, named_numbers, pressure_ms, total
from stallscope_collector.tables.host import Host

CPU_STATES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")


class System(Source):
    name = "host"

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters()

    def sample(self, machine: Machine, tick: int) -> Readings:
        cpu_lines = [line for line in machine.read("/proc/stat").splitlines() if line.startswith("cpu")]
        cpu = integers(CPU_STATES, next((line.split()[1:] for line in cpu_lines if line.startswith("cpu ")), []))
        memory_kib = named_numbers(read_optional(machine, "/proc/meminfo"), "MemTotal", "MemAvailable", "Dirty")
        paging = named_numbers(read_optional(machine, "/proc/vmstat"), "pswpin", "pgmajfault", "oom_kill")
        pressure = {
            f"{resource}_pressure_ms": pressure_ms(read_optional(machine, f"/proc/pressure/{resource}"))
            for resource in PRESSURES
        }
        levels = pressure | {
            "cpu_user_ms": total(cpu, "user", "nice", times=MS_PER_CLOCK_TICK),
            "cpu_system_ms": total(cpu, "system", "irq", "softirq", times=MS_PER_CLOCK_TICK),
            "cpu_iowait_ms": total(cpu, "iowait", times=MS_PER_CLOCK_TICK),
            "cpu_steal_ms": total(cpu, "steal", times=MS_PER_CLOCK_TICK),
            "swap_in_pages": paging.get("pswpin"),
            "major_faults": paging.get("pgmajfault"),
            "oom_kills": paging.get("oom_kill"),
        }
        yield Host(
            cpus=sum(not line.startswith("cpu ") for line in cpu_lines) or None,
            memory_total_mib=divided(memory_kib.get("MemTotal"), 1024),
            memory_available_mib=divided(memory_kib.get("MemAvailable"), 1024),
            memory_dirty_mib=divided(memory_kib.get("Dirty"), 1024),
            **self._counters.since_last(machine.monotonic_ms(), levels),
        )
        if None in pressure.values():
            yield Unreadable("pressure, which this kernel lacks or has switched off (boot with psi=1)")


SOURCE = System
