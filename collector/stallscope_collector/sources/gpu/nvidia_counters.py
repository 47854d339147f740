"""An NVIDIA GPU's throttle times and link counters, each of which costs up to a millisecond."""

import pynvml

from stallscope_collector.machine import Machine
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu.nvml_values import NvmlValues
from stallscope_collector.sources.values import divided
from stallscope_collector.tables.gpu import GpuCounters

THROTTLE_TIMES_NS = {
    "power_cap_ms": "NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP",
    "power_brake_ms": "NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN",
    "software_thermal_ms": "NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN",
    "hardware_thermal_ms": "NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN",
}
PCIE_REPLAYS = "NVML_FI_DEV_PCIE_REPLAY_COUNTER"
NVLINKS = "NVML_FI_DEV_NVLINK_LINK_COUNT"
# Some generations count NVLink errors for the whole GPU, and others for each link.
GPU_ERRORS = [f"NVML_FI_DEV_NVLINK_{kind}_ERROR_COUNT_TOTAL" for kind in ("CRC_FLIT", "CRC_DATA", "REPLAY", "RECOVERY")]
LINK_ERRORS = [f"NVML_FI_DEV_NVLINK_ERROR_DL_{kind}" for kind in ("CRC", "REPLAY", "RECOVERY")]


def read(machine: Machine, index: int, uuid: str, counters: Counters) -> GpuCounters:
    values = NvmlValues(machine.nvml(index, [*THROTTLE_TIMES_NS.values(), PCIE_REPLAYS, NVLINKS, *GPU_ERRORS]))
    links = range(min(values.number(NVLINKS) or 0, pynvml.NVML_NVLINK_MAX_LINKS))
    states = [f"nvmlDeviceGetNvLinkState({link})" for link in links]
    errors = GPU_ERRORS
    if values.total(errors) is None:
        errors = [f"{field}({link})" for field in LINK_ERRORS for link in links]
    values.answers |= machine.nvml(index, [name for name in (*states, *errors) if name not in values.answers])

    levels = {column: divided(values.number(field), 10**6) for column, field in THROTTLE_TIMES_NS.items()}
    levels |= {"pcie_replays": values.number(PCIE_REPLAYS), "nvlink_errors": values.total(errors)}
    return GpuCounters(
        gpu=uuid,
        nvlinks=values.number(NVLINKS),
        nvlinks_up=values.total(states),
        pcie_replays_total=levels["pcie_replays"],
        nvlink_errors_total=levels["nvlink_errors"],
        **counters.since_last(machine.monotonic_ms(), levels),
    )
