"""Reads an NVIDIA GPU's throttle times and link counters, each of which costs up to a millisecond."""

import pynvml

from stallscope_collector.machine import Machine
from stallscope_collector.sources import Readings, Unreadable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu.nvml_values import NvmlValues
from stallscope_collector.sources.values import divided
from stallscope_collector.tables.gpu import GpuCounters

THROTTLE_TIMES_NS = {
    "power_cap_ms": "NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP",
    "power_brake_ms": "NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN",
    "software_thermal_ms": (SOFTWARE_THERMAL := "NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN"),
    "hardware_thermal_ms": "NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN",
}
THERMAL_BEFORE_575 = "NVML_FI_DEV_PERF_POLICY_THERMAL"
PCIE_REPLAYS = "NVML_FI_DEV_PCIE_REPLAY_COUNTER"
NVLINKS = "NVML_FI_DEV_NVLINK_LINK_COUNT"
ALL_LINKS = 2**32 - 1
# Each generation counts NVLink errors in fields of its own. Errors that Blackwell corrects are normal, and left out.
BLACKWELL_ERRORS = [
    f"NVML_FI_DEV_NVLINK_COUNT_{kind}" for kind in ("RCV_ERRORS", "LOCAL_LINK_INTEGRITY_ERRORS", "LINK_RECOVERY_EVENTS")
]
GPU_ERRORS = [f"NVML_FI_DEV_NVLINK_{kind}_ERROR_COUNT_TOTAL" for kind in ("CRC_FLIT", "CRC_DATA", "REPLAY", "RECOVERY")]
LINK_ERRORS = [f"NVML_FI_DEV_NVLINK_ERROR_DL_{kind}" for kind in ("CRC", "REPLAY", "RECOVERY")]


class NvidiaCounters:
    def __init__(self, index: int) -> None:
        self._index = index
        self._counters = Counters()
        self._most_links_up = 0

    def read(self, machine: Machine, uuid: str, *, mig: bool) -> Readings:
        index = self._index
        values = NvmlValues(machine.nvml(index, [*THROTTLE_TIMES_NS.values(), PCIE_REPLAYS, NVLINKS]))
        if values.number(SOFTWARE_THERMAL) is None:
            values.answers[SOFTWARE_THERMAL] = machine.nvml(index, [THERMAL_BEFORE_575])[THERMAL_BEFORE_575]
        links = range(min(values.number(NVLINKS) or 0, pynvml.NVML_NVLINK_MAX_LINKS))
        links_up, errors = _links_up(machine, index, links), _link_errors(machine, index, links)
        # MIG turns NVLink off.
        self._most_links_up = max(0 if mig else self._most_links_up, links_up or 0)

        levels = {column: divided(values.number(field), 10**6) for column, field in THROTTLE_TIMES_NS.items()}
        levels |= {"pcie_replays": values.number(PCIE_REPLAYS), "nvlink_errors": errors}
        yield GpuCounters(
            gpu=uuid,
            nvlinks=values.number(NVLINKS),
            nvlinks_up=links_up,
            nvlinks_lost=None if links_up is None else self._most_links_up - links_up,
            pcie_replays_total=levels["pcie_replays"],
            nvlink_errors_total=errors,
            **self._counters.since_last(machine.monotonic_ms(), levels),
        )
        if links_up and errors is None:
            yield Unreadable("NVLink errors: the driver answers none of the known counters")


def _links_up(machine: Machine, index: int, links: range) -> int | None:
    """A link that sleeps to save power is up. Only the field tells that apart from one that is down."""
    calls = {link: f"nvmlDeviceGetNvLinkState({link})" for link in links}
    active = NvmlValues(machine.nvml(index, list(calls.values())))
    fields = [f"NVML_FI_DEV_NVLINK_GET_STATE({link})" for link, call in calls.items() if active.number(call) == 0]
    asleep = list(machine.nvml(index, fields).values()).count(pynvml.NVML_NVLINK_STATE_SLEEP)
    states = [state for call in calls.values() if (state := active.number(call)) is not None]
    return sum(map(bool, states)) + asleep if states else None


def _link_errors(machine: Machine, index: int, links: range) -> int | None:
    for fields in (
        [f"{field}({ALL_LINKS})" for field in BLACKWELL_ERRORS if links],
        GPU_ERRORS,
        [f"{field}({link})" for field in LINK_ERRORS for link in links],
        [f"{field}({link})" for field in BLACKWELL_ERRORS for link in links],
    ):
        if (errors := NvmlValues(machine.nvml(index, fields)).total(fields)) is not None:
            return errors
    return None
