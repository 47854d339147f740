"""dcgm-exporter's metric names: those up to 4.8, those from 4.9, and the 1.x set."""

from typing import Any

from stallscope_collector.sources.values import MIB

HZ, BYTES, NS = 1e-6, 1 / MIB, 1e-6
_REASON = "DEV_CLOCKS_EVENT_REASON"
_NAMES_IN_1_X = {"CRC_FLIT": "FLIT_CRC", "CRC_DATA": "DATA_CRC", "REPLAY": "REPLAY", "RECOVERY": "RECOVERY"}

# For each quantity its names, the best first, with the factor to its unit.
GPU: dict[str, dict[str, float]] = {
    "utilisation_pct": {"DEV_GPU_UTIL": 1, "DEV_GPU_UTIL_RATIO": 100, "GPU_UTILIZATION": 1},
    "memory_utilisation_pct": {"DEV_MEM_COPY_UTIL": 1, "DEV_MEMORY_UTIL_RATIO": 100, "MEM_COPY_UTILIZATION": 1},
    "graphics_active_permille": {"PROF_GR_ENGINE_ACTIVE": 1000, "PROF_GR_ENGINE_UTIL_RATIO": 1000},
    "sm_active_permille": {"PROF_SM_ACTIVE": 1000, "PROF_SM_UTIL_RATIO": 1000},
    "sm_occupancy_permille": {"PROF_SM_OCCUPANCY": 1000, "PROF_SM_OCCUPANCY_RATIO": 1000},
    "tensor_active_permille": {"PROF_PIPE_TENSOR_ACTIVE": 1000, "PROF_TENSOR_UTIL_RATIO": 1000},
    "dram_active_permille": {"PROF_DRAM_ACTIVE": 1000, "PROF_DRAM_UTIL_RATIO": 1000},
    **{
        f"{link}_{way}_mib_per_s": {f"PROF_{link}_{way}_BYTES{end}".upper(): BYTES for end in ("", "_PER_SECOND")}
        for link in ("pcie", "nvlink")
        for way in ("tx", "rx")
    },
    "memory_used_mib": {"DEV_FB_USED": 1, "DEV_FB_USED_BYTES": BYTES, "FB_USED": 1},
    "power_w": {"DEV_POWER_USAGE": 1, "DEV_BOARD_POWER_WATTS": 1, "POWER_USAGE": 1},
    "power_limit_w": {
        "DEV_ENFORCED_POWER_LIMIT": 1,
        "DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS": 1,
        "DEV_POWER_MGMT_LIMIT": 1,
        "DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS": 1,
    },
    "default_power_limit_w": {"DEV_POWER_MGMT_LIMIT_DEF": 1, "DEV_BOARD_POWER_LIMIT_DEFAULT_WATTS": 1},
    "max_power_limit_w": {"DEV_POWER_MGMT_LIMIT_MAX": 1, "DEV_BOARD_POWER_LIMIT_MAX_WATTS": 1},
    "temperature_c": {"DEV_GPU_TEMP": 1, "DEV_GPU_TEMP_CELSIUS": 1, "GPU_TEMP": 1},
    "memory_temperature_c": {"DEV_MEMORY_TEMP": 1, "DEV_MEMORY_TEMP_CELSIUS": 1, "MEMORY_TEMP": 1},
    "sm_clock_mhz": {"DEV_SM_CLOCK": 1, "DEV_SM_CLOCK_HERTZ": HZ, "SM_CLOCK": 1},
    "max_sm_clock_mhz": {"DEV_MAX_SM_CLOCK": 1, "DEV_SM_MAX_CLOCK_HERTZ": HZ},
    "memory_clock_mhz": {"DEV_MEM_CLOCK": 1, "DEV_MEMORY_CLOCK_HERTZ": HZ, "MEMORY_CLOCK": 1},
    "clock_reasons": {"DEV_CLOCKS_EVENT_REASONS": 1, "DEV_CLOCK_THROTTLE_REASONS": 1},
    "pcie_width": {"DEV_PCIE_LINK_WIDTH": 1},
    "pcie_generation": {"DEV_PCIE_LINK_GEN": 1},
    "ecc_corrected_total": {"DEV_ECC_SBE_VOL_TOTAL": 1, "ECC_SBE_VOLATILE_TOTAL": 1},
    "ecc_uncorrected_total": {"DEV_ECC_DBE_VOL_TOTAL": 1, "ECC_DBE_VOLATILE_TOTAL": 1},
    "remapped_correctable_rows": {"DEV_CORRECTABLE_REMAPPED_ROWS": 1, "DEV_ROW_REMAP_CORRECTABLE_TOTAL": 1},
    "remapped_uncorrectable_rows": {"DEV_UNCORRECTABLE_REMAPPED_ROWS": 1, "DEV_ROW_REMAP_UNCORRECTABLE_TOTAL": 1},
    "remap_pending": {"DEV_ROW_REMAP_PENDING": 1},
    "remap_failed": {"DEV_ROW_REMAP_FAILURE": 1, "DEV_ROW_REMAP_FAILED": 1},
}
COUNTERS: dict[str, dict[str, float]] = {
    "power_cap_ms": {
        f"{_REASON}_SW_POWER_CAP_NS": NS,
        "DEV_POWER_VIOLATION": NS,
        "DEV_GPU_POWER_THROTTLE_SECONDS_TOTAL": 1000,
        "POWER_VIOLATION": NS,
    },
    "power_brake_ms": {f"{_REASON}_HW_POWER_BRAKE_SLOWDOWN_NS": NS},
    "software_thermal_ms": {
        f"{_REASON}_SW_THERM_SLOWDOWN_NS": NS,
        "DEV_THERMAL_VIOLATION": NS,
        "DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL": 1000,
        "THERMAL_VIOLATION": NS,
    },
    "hardware_thermal_ms": {f"{_REASON}_HW_THERM_SLOWDOWN_NS": NS},
    "pcie_replays": {"DEV_PCIE_REPLAY_COUNTER": 1, "DEV_PCIE_REPLAY_TOTAL": 1, "PCIE_REPLAY_COUNTER": 1},
}
NVLINK_ERRORS: dict[str, dict[str, float]] = {
    kind: dict.fromkeys(
        (f"DEV_NVLINK_{kind}_ERROR_COUNT_TOTAL", f"DEV_NVLINK_{kind}_ERROR_TOTAL", f"NVLINK_{old}_ERROR_COUNT_TOTAL"), 1
    )
    for kind, old in _NAMES_IN_1_X.items()
}
BLACKWELL_ERRORS: dict[str, dict[str, float]] = {
    "receive": {"DEV_NVLINK_COUNT_RX_ERRORS": 1, "DEV_NVLINK_RX_ERROR_TOTAL": 1},
    "integrity": {"DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS": 1, "DEV_NVLINK_INTEGRITY_ERROR_TOTAL": 1},
    "recovery_events": {"DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS": 1, "DEV_NVLINK_RECOVERY_EVENT_TOTAL": 1},
}
OTHERS: dict[str, dict[str, float]] = {
    "memory_total_mib": {"DEV_FB_TOTAL": 1, "DEV_FB_CAPACITY_BYTES": BYTES},
    "memory_free_mib": {"DEV_FB_FREE": 1, "DEV_FB_FREE_BYTES": BYTES, "FB_FREE": 1},
    "memory_reserved_mib": {"DEV_FB_RESERVED": 1, "DEV_FB_RESERVED_BYTES": BYTES},
    "clique": {"DEV_FABRIC_CLIQUE_ID": 1},
    "xid": {"DEV_XID_ERRORS": 1, "DEV_XID_ERROR": 1, "XID_ERRORS": 1},
}
QUANTITIES = GPU | COUNTERS | NVLINK_ERRORS | BLACKWELL_ERRORS | OTHERS
NAMES = {name for names in QUANTITIES.values() for name in names}


def short_name(metric: str) -> str:
    return metric.upper().removeprefix("DCGM_").removeprefix("FI_")


def is_blank(value: Any, factor: float) -> Any:
    """DCGM's marks for "no value", in a number or an array. Real times and sizes pass through the 32-bit ones."""
    is_narrow = (factor >= 1) & (value >= 2**31 - 16) & (value <= 2**31 - 13)
    return (value >= 2**63 - 1024) | ((value >= 2**47) & (value <= 2**47 + 3)) | is_narrow
