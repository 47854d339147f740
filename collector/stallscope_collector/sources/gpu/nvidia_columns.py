"""The NVML calls, metrics and fields that fill the `gpu` table each second."""

from stallscope_collector.sources.values import MIB

UTILISATION = "nvmlDeviceGetUtilizationRates()"
POWER = "nvmlDeviceGetPowerUsage()"
SM_ACTIVITY = "NVML_GPM_METRIC_SM_UTIL"
REASONS = "nvmlDeviceGetCurrentClocksEventReasons()"
REASONS_BEFORE_DRIVER_535 = "nvmlDeviceGetCurrentClocksThrottleReasons()"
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
