"""What an NVIDIA GPU is. These calls take milliseconds and their answers seldom change."""

from stallscope_collector.sources.gpu.nvml_values import NvmlValues
from stallscope_collector.sources.values import MIB
from stallscope_collector.tables.gpu import GpuInfo

CALLS = (
    UUID := "nvmlDeviceGetUUID()",
    MIG_MODE := "nvmlDeviceGetMigMode()",
    DEFAULT_LIMIT := "nvmlDeviceGetPowerManagementDefaultLimit()",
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
        minor=values.number(MINOR),
        memory_total_mib=values.number(MEMORY, "total", times=1 / MIB),
        max_pcie_width=values.number(MAX_PCIE_WIDTH),
        max_pcie_generation=values.number(MAX_PCIE_GENERATION),
        slowdown_temperature_c=values.number(SLOWDOWN_TEMPERATURE),
    )
