"""One NVIDIA GPU through NVML."""

import pynvml

from stallscope_collector.machine import NVML_RELEASED, Machine
from stallscope_collector.sources import (
    GpuProcess,
    GpuProcesses,
    Interval,
    Readings,
    SharedState,
    SourceError,
    Unparsable,
    Unreadable,
)
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu import nvidia_counters, nvidia_identity, pci, providers
from stallscope_collector.sources.gpu.nvidia_identity import DEFAULT_LIMIT, MAX_SM_CLOCK, MIG_MODE, PCI, UUID
from stallscope_collector.sources.gpu.nvml_values import NvmlValues, describe_error
from stallscope_collector.sources.values import MIB
from stallscope_collector.tables.gpu import Gpu

UTILISATION = "nvmlDeviceGetUtilizationRates()"
POWER = "nvmlDeviceGetPowerUsage()"
SM_ACTIVITY = "NVML_GPM_METRIC_SM_UTIL"
REASONS = "nvmlDeviceGetCurrentClocksEventReasons()"
REASONS_BEFORE_DRIVER_535 = "nvmlDeviceGetCurrentClocksThrottleReasons()"
PROCESSES = "nvmlDeviceGetComputeRunningProcesses()"
REMAPPED_ROWS = "nvmlDeviceGetRemappedRows()"

# Column: the NVML name, the part of its answer, and the factor to the column's unit.
COLUMNS: dict[str, tuple[str, str | int | None, float]] = {
    "utilisation_pct": (UTILISATION, "gpu", 1),
    "memory_utilisation_pct": (UTILISATION, "memory", 1),
    "graphics_active_permille": ("NVML_GPM_METRIC_GRAPHICS_UTIL", None, 10),
    "sm_active_permille": (SM_ACTIVITY, None, 10),
    "sm_occupancy_permille": ("NVML_GPM_METRIC_SM_OCCUPANCY", None, 10),
    "tensor_active_permille": ("NVML_GPM_METRIC_ANY_TENSOR_UTIL", None, 10),
    "dram_active_permille": ("NVML_GPM_METRIC_DRAM_BW_UTIL", None, 10),
    "pcie_tx_mib_per_s": ("NVML_GPM_METRIC_PCIE_TX_PER_SEC", None, 1),
    "pcie_rx_mib_per_s": ("NVML_GPM_METRIC_PCIE_RX_PER_SEC", None, 1),
    "nvlink_tx_mib_per_s": ("NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC", None, 1),
    "nvlink_rx_mib_per_s": ("NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC", None, 1),
    "memory_used_mib": ("nvmlDeviceGetMemoryInfo()", "used", 1 / MIB),
    "power_w": (POWER, None, 0.001),
    "power_limit_w": ("nvmlDeviceGetEnforcedPowerLimit()", None, 0.001),
    "temperature_c": ("nvmlDeviceGetTemperature(0)", None, 1),
    "memory_temperature_c": ("NVML_FI_DEV_MEMORY_TEMP", None, 1),
    "sm_clock_mhz": ("nvmlDeviceGetClockInfo(1)", None, 1),
    "memory_clock_mhz": ("nvmlDeviceGetClockInfo(2)", None, 1),
    "clock_reasons": (REASONS, None, 1),
    "pcie_width": ("nvmlDeviceGetCurrPcieLinkWidth()", None, 1),
    "pcie_generation": ("nvmlDeviceGetCurrPcieLinkGeneration()", None, 1),
    "ecc_corrected_total": ("nvmlDeviceGetTotalEccErrors(0, 0)", None, 1),
    "ecc_uncorrected_total": ("nvmlDeviceGetTotalEccErrors(1, 0)", None, 1),
    "remapped_correctable_rows": (REMAPPED_ROWS, 0, 1),
    "remapped_uncorrectable_rows": (REMAPPED_ROWS, 1, 1),
    "remap_pending": (REMAPPED_ROWS, 2, 1),
    "remap_failed": (REMAPPED_ROWS, 3, 1),
}
EACH_SECOND = (*dict.fromkeys(name for name, _, _ in COLUMNS.values()), PROCESSES)
GONE = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED, pynvml.NVML_ERROR_GPU_NOT_FOUND)
NO_MIG_INSTANCE = 2**32 - 1
NOT_LISTED = Unreadable("this GPU: NVML has been let go, or no longer lists it")


class NvidiaGpu(providers.GpuReader):
    vendor = "nvidia"

    def __init__(self, findings: SharedState, index: int, *, gpm: bool) -> None:
        super().__init__(findings)
        self.name = f"nvidia/{index}"
        self.index = index
        self.identity = NvmlValues({})
        self._names = [name for name in EACH_SECOND if gpm or not name.startswith("NVML_GPM_")]
        self._driver: str | None = None
        self._identity_due = Interval(60)
        self._counters_due = Interval(10)
        self._ecc = Counters()
        self._counters = Counters()

    def begin_again(self, driver: str | None) -> None:
        """The index may now be another GPU's. Without a driver version it is nobody's."""
        self._driver, self.identifying = driver, driver is not None
        self.uuid, self.lost_unnamed = None, False
        self._counters = Counters()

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
            row.lost = int(row.lost or pci.answers(machine, self.slot) is False)
            yield from self._completed(row, machine.monotonic_ms(), from_caches=False)
            reason = next((code for code in map(values.error, self._names) if code in GONE), values.error(POWER))
            raise SourceError(f"{uuid} does not answer: {describe_error(reason)}")
        yield from self._completed(row, machine.monotonic_ms(), from_caches=True)

        if isinstance(processes := values.answers[PROCESSES], list):
            self.findings.gpu_processes[uuid] = GpuProcesses(tick, _processes(processes))
        else:
            yield Unreadable(f"the processes on it: {describe_error(values.error(PROCESSES))}")
        if row.sm_active_permille is None and values.error(SM_ACTIVITY) not in (None, pynvml.NVML_ERROR_NO_DATA):
            yield Unreadable("SM activity, which needs GPM (Hopper or later) or dcgm-exporter with dcgm-counters.csv")
        if self._counters_due.due(tick):
            yield nvidia_counters.read(machine, self.index, uuid, self._counters)

    def _identify(self, machine: Machine, driver: str) -> Readings:
        identity = NvmlValues(machine.nvml(self.index, nvidia_identity.CALLS))
        if uuid := identity.text(UUID):
            self.identity = identity
            self.answer_for(uuid, pci.address(identity.text(PCI, "busId")))
        self.lost_unnamed = not self.uuid and identity.error(UUID) in GONE
        self.identifying = False
        if uuid:
            yield nvidia_identity.row(identity, driver)
        elif not self.uuid:
            raise SourceError(f"its UUID cannot be read: {describe_error(identity.error(UUID))}")

    def _row(self, uuid: str, values: NvmlValues) -> Gpu:
        read = {column: values.number(name, part, times=factor) for column, (name, part, factor) in COLUMNS.items()}
        # A card without this sensor answers 0.
        read["memory_temperature_c"] = read["memory_temperature_c"] or None
        return Gpu(
            gpu=uuid,
            gpu_index=self.index,
            lost=int(any(code in GONE for code in values.errors())),
            mig_enabled=self.identity.number(MIG_MODE, 0),
            default_power_limit_w=self.identity.number(DEFAULT_LIMIT, times=0.001),
            max_sm_clock_mhz=self.identity.number(MAX_SM_CLOCK),
            **read,
        )

    def _completed(self, row: Gpu, now_ms: int, *, from_caches: bool) -> Readings:
        for cached in providers.cached_for(self, now_ms) if from_caches else ():
            providers.fill(row, cached)
        if row.activity_age_ms is not None:
            yield Unparsable(providers.drop_stuck_activity(row))
        self._ecc.begin_round(now_ms)
        providers.count_new_errors(row, self._ecc)
        yield row


def _processes(answer: list[object]) -> list[GpuProcess]:
    processes = []
    for fields in (NvmlValues(each) for each in answer if isinstance(each, dict)):
        if pid := fields.number("pid"):
            instance = fields.number("gpuInstanceId")
            memory = fields.number("usedGpuMemory", times=1 / MIB)
            processes.append(GpuProcess(pid, None if instance == NO_MIG_INSTANCE else instance, memory))
    return processes
