"""Reads one NVIDIA GPU through NVML."""

import pynvml

from stallscope_collector.machine import NVML_RELEASED, Machine
from stallscope_collector.sources import (
    GpuProcesses,
    Interval,
    Readings,
    SharedState,
    SourceError,
    Unparsable,
    Unreadable,
)
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu import nvidia_identity, nvidia_processes, pci, providers
from stallscope_collector.sources.gpu.cached_readings import drop_stuck_activity
from stallscope_collector.sources.gpu.nvidia_columns import (
    COLUMNS,
    POWER,
    REASONS,
    REASONS_BEFORE_DRIVER_535,
    SM_ACTIVITY,
)
from stallscope_collector.sources.gpu.nvidia_counters import NvidiaCounters
from stallscope_collector.sources.gpu.nvidia_identity import PCI, UUID
from stallscope_collector.sources.gpu.nvidia_mig import MigInstances
from stallscope_collector.sources.gpu.nvidia_processes import PROCESSES, MpsServers
from stallscope_collector.sources.gpu.nvml_values import NvmlValues, describe_error
from stallscope_collector.tables.gpu import Gpu

EACH_SECOND = (*dict.fromkeys(name for name, _, _ in COLUMNS.values()), PROCESSES)
GONE = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED, pynvml.NVML_ERROR_GPU_NOT_FOUND)
MIG_ADVICE = " (as root, run `nvidia-modprobe -f /proc/driver/nvidia/capabilities/mig/monitor` at each boot)"
NO_SM_ACTIVITY = Unreadable("SM activity, which needs GPM (Hopper or later) or dcgm-exporter with dcgm-counters.csv")
NOT_LISTED = Unreadable("this GPU: NVML has been released, or no longer lists it")


class NvidiaGpu(providers.GpuReader):
    vendor = "nvidia"

    def __init__(self, findings: SharedState, index: int, *, gpm: bool) -> None:
        super().__init__(findings)
        self.name = f"nvidia/{index}"
        self.index = index
        self.identity = NvmlValues({})
        self._settings: dict[str, int | None] = {}
        self._names = [name for name in EACH_SECOND if gpm or not name.startswith("NVML_GPM_")]
        self._driver: str | None = None
        self._identity_due = Interval(60)
        self._counters_due = Interval(10)
        self._mps = MpsServers(index)
        self._mig = MigInstances(index, gpm=gpm)
        self._ecc = Counters()
        self._counters = NvidiaCounters(index)

    def reset(self, driver: str | None) -> None:
        """Forget the GPU, because its index may now be another's. Without a driver version, no GPU has this index."""
        self._driver, self.identifying = driver, driver is not None
        self.uuid, self.lost_without_uuid = None, False
        self._counters = NvidiaCounters(self.index)

    def sample(self, machine: Machine, tick: int) -> Readings:
        if self._driver is None:
            self.uuid = None
            yield NOT_LISTED
            return
        if self._identity_due.due(tick) or self.identifying or not self.uuid:
            yield from self._identify(machine, self._driver)
        if not (uuid := self.uuid):
            return

        values = NvmlValues(machine.nvml(self.index, self._names))
        if NVML_RELEASED in values.errors():
            yield NOT_LISTED
            return
        if values.error(REASONS) == pynvml.NVML_ERROR_FUNCTION_NOT_FOUND:
            values.answers[REASONS] = machine.nvml(self.index, [REASONS_BEFORE_DRIVER_535])[REASONS_BEFORE_DRIVER_535]
        row = self._row(uuid, values)
        if row.lost or (row.utilisation_pct is None and row.power_w is None):
            row.lost = int(row.lost or pci.responds(machine, self.slot) is False)
            yield from self._finish_row(row, machine.monotonic_ms(), from_caches=False)
            reason = next((code for code in map(values.error, self._names) if code in GONE), values.error(POWER))
            raise SourceError(f"{uuid} does not answer: {describe_error(reason)}")
        yield from self._finish_row(row, machine.monotonic_ms(), from_caches=True)

        yield from self._list_processes(machine, tick, uuid, row, values)
        unsupported = values.error(SM_ACTIVITY) not in (None, pynvml.NVML_ERROR_NO_DATA)
        if unsupported and row.sm_active_permille is None and not row.mig_enabled:
            yield NO_SM_ACTIVITY
        if self._counters_due.due(tick):
            yield from self._counters.read(machine, uuid, mig=bool(row.mig_enabled))

    def _list_processes(self, machine: Machine, tick: int, uuid: str, row: Gpu, values: NvmlValues) -> Readings:
        processes = nvidia_processes.parse(values.answers[PROCESSES])
        if processes is None and not (processes := self._mig.processes(machine) if row.mig_enabled else []):
            advice = MIG_ADVICE if row.mig_enabled else ""
            yield Unreadable(f"the processes on it: {describe_error(values.error(PROCESSES))}{advice}")
            return
        processes = self._mps.replace_with_clients(machine, processes)
        if any(each.mig_instance is not None for each in processes):
            processes = self._mig.measured(machine, processes, providers.cached_for(self, machine.monotonic_ms()))
            if self._mig.lacks_activity:
                yield NO_SM_ACTIVITY
        elif nvidia_processes.are_of_several(self.findings.workloads, processes):
            processes = nvidia_processes.with_own_utilisation(
                machine, self.index, processes, self._mps, row.utilisation_pct
            )
        self.findings.gpu_processes[uuid] = GpuProcesses(tick, processes)

    def _identify(self, machine: Machine, driver: str) -> Readings:
        identity = NvmlValues(machine.nvml(self.index, nvidia_identity.CALLS))
        if uuid := identity.text(UUID):
            self.identity, self._settings = identity, nvidia_identity.settings(identity)
            self.set_identity(uuid, pci.address(identity.text(PCI, "busId")))
        self.lost_without_uuid = not self.uuid and identity.error(UUID) in GONE
        self.identifying = False
        if uuid:
            yield nvidia_identity.row(identity, driver)
        elif not self.uuid:
            raise SourceError(f"its UUID cannot be read: {describe_error(identity.error(UUID))}")

    def _row(self, uuid: str, values: NvmlValues) -> Gpu:
        read = {column: values.number(name, part, times=factor) for column, (name, part, factor) in COLUMNS.items()}
        # A card without this sensor answers 0.
        read["memory_temperature_c"] = read["memory_temperature_c"] or None
        lost = int(any(code in GONE for code in values.errors()))
        return Gpu(gpu=uuid, gpu_index=self.index, lost=lost, **self._settings, **read)

    def _finish_row(self, row: Gpu, now_ms: int, *, from_caches: bool) -> Readings:
        for cached in providers.cached_for(self, now_ms) if from_caches else ():
            cached.fill(row)
        if row.activity_age_ms is not None:
            yield Unparsable(drop_stuck_activity(row))
        self._ecc.begin_round(now_ms)
        providers.count_new_errors(row, self._ecc)
        yield row
