"""Reads an NVIDIA GPU's identity and settings. These calls take milliseconds, and their answers seldom change."""

import pynvml

from stallscope_collector.sources.gpu import nvlink_domain
from stallscope_collector.sources.gpu.nvml_values import NvmlValues
from stallscope_collector.sources.values import MIB
from stallscope_collector.tables.gpu import GpuInfo

CALLS = (
    UUID := "nvmlDeviceGetUUID()",
    MIG_MODE := "nvmlDeviceGetMigMode()",
    DEFAULT_LIMIT := "nvmlDeviceGetPowerManagementDefaultLimit()",
    LIMIT_RANGE := "nvmlDeviceGetPowerManagementLimitConstraints()",
    APPLICATION_CLOCK := "nvmlDeviceGetApplicationsClock(1)",
    DEFAULT_APPLICATION_CLOCK := "nvmlDeviceGetDefaultApplicationsClock(1)",
    MAX_SM_CLOCK := "nvmlDeviceGetMaxClockInfo(1)",
    MODEL := "nvmlDeviceGetName()",
    SERIAL := "nvmlDeviceGetSerial()",
    PCI := "nvmlDeviceGetPciInfo()",
    MINOR := "nvmlDeviceGetMinorNumber()",
    MEMORY := "nvmlDeviceGetMemoryInfo()",
    MAX_PCIE_WIDTH := "nvmlDeviceGetMaxPcieLinkWidth()",
    MAX_PCIE_GENERATION := "nvmlDeviceGetMaxPcieLinkGeneration()",
    FABRIC := "nvmlDeviceGetGpuFabricInfo()",
    SLOWDOWN_TEMPERATURE := "nvmlDeviceGetTemperatureThreshold(1)",
)


def row(values: NvmlValues, driver: str) -> GpuInfo:
    return GpuInfo(
        gpu=values.text(UUID),
        model=values.text(MODEL),
        serial=values.text(SERIAL),
        pci_address=values.text(PCI, "busId"),
        driver=driver or None,
        nvlink_domain=_nvlink_domain(values),
        minor=values.number(MINOR),
        memory_total_mib=values.number(MEMORY, "total", times=1 / MIB),
        max_pcie_width=values.number(MAX_PCIE_WIDTH),
        max_pcie_generation=values.number(MAX_PCIE_GENERATION),
        slowdown_temperature_c=values.number(SLOWDOWN_TEMPERATURE),
    )


def settings(values: NvmlValues) -> dict[str, int | None]:
    """Columns of `gpu`."""
    clock, default_clock = values.number(APPLICATION_CLOCK), values.number(DEFAULT_APPLICATION_CLOCK)
    return {
        "mig_enabled": values.number(MIG_MODE, 0),
        "default_power_limit_w": values.number(DEFAULT_LIMIT, times=0.001),
        "max_power_limit_w": values.number(LIMIT_RANGE, 1, times=0.001),
        "max_sm_clock_mhz": values.number(MAX_SM_CLOCK),
        "set_sm_clock_mhz": clock if default_clock and clock != default_clock else None,
    }


def is_registered(values: NvmlValues) -> bool:
    completed = values.number(FABRIC, "state") == pynvml.NVML_GPU_FABRIC_STATE_COMPLETED
    return bool(completed and not values.number(FABRIC, "status"))


def _nvlink_domain(values: NvmlValues) -> str | None:
    if not is_registered(values):
        return None
    return nvlink_domain.name(values.hexadecimal(FABRIC, "clusterUuid"), values.number(FABRIC, "cliqueId"))
