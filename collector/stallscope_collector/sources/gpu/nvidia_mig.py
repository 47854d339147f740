"""Reads the MIG instances of an NVIDIA GPU: their sizes, their activity and their processes."""

from collections.abc import Sequence
from typing import Any

import pynvml

from stallscope_collector.machine import Machine
from stallscope_collector.sources import GpuProcess
from stallscope_collector.sources.gpu import nvidia_processes
from stallscope_collector.sources.gpu.cached_readings import Cached
from stallscope_collector.sources.gpu.nvml_values import NvmlValues

SLICES = "nvmlDeviceGetMaxMigDeviceCount()"  # The smallest device has one slice, so this is the card's number of them.
MOST_SLICES = 16
# Column: its GPM metric, and the factor to the column's unit.
ACTIVITY = {
    "own_utilisation_pct": ("NVML_GPM_METRIC_GRAPHICS_UTIL", 1),
    "own_sm_active_permille": ("NVML_GPM_METRIC_SM_UTIL", 10),
    "own_tensor_active_permille": ("NVML_GPM_METRIC_ANY_TENSOR_UTIL", 10),
    "own_dram_active_permille": ("NVML_GPM_METRIC_DRAM_BW_UTIL", 10),
}


class MigInstances:
    def __init__(self, index: int, *, gpm: bool) -> None:
        self._index = index
        self._gpm = gpm
        self.lacks_activity = False
        self._shares: dict[int | None, int] = {}
        self._shares_read_for: set[tuple[int, int | None]] = set()

    def processes(self, machine: Machine) -> list[GpuProcess]:
        """Those of each instance that the agent may open. Listing the whole card's needs a further permission."""
        calls = [f"{device}/{nvidia_processes.PROCESSES}" for device in self._devices(machine)]
        lists = map(nvidia_processes.parse, machine.nvml(self._index, calls).values())
        return list({each.pid: each for listed in lists for each in listed or ()}.values())

    def measured(self, machine: Machine, processes: list[GpuProcess], cached: Sequence[Cached]) -> list[GpuProcess]:
        """Give each process its instance's size and activity: from NVML, or else from an exporter."""
        if (placed := {(each.pid, each.mig_instance) for each in processes}) != self._shares_read_for:
            self._shares_read_for, self._shares = placed, self._read_shares(machine)
        instances = sorted({instance for _, instance in placed if instance is not None})
        metrics = [f"{metric}({instance})" for instance in instances for metric, _ in ACTIVITY.values()]
        values = NvmlValues(machine.nvml(self._index, metrics) if self._gpm else {})
        found = [each._replace(sharing="mig", **self._columns(each.mig_instance, values, cached)) for each in processes]
        unsupported = not set(values.errors()) <= {pynvml.NVML_ERROR_NO_DATA}
        self.lacks_activity = unsupported and any(each.own_sm_active_permille is None for each in found)
        return found

    def _columns(self, instance: int | None, values: NvmlValues, cached: Sequence[Cached]) -> dict[str, Any]:
        exported = next(filter(None, (each.instance_columns(instance) for each in cached)), {})
        own = {column: values.number(f"{name}({instance})", times=times) for column, (name, times) in ACTIVITY.items()}
        share = self._shares.get(instance) or exported.get("card_share_permille")
        return (own if own["own_sm_active_permille"] is not None else exported) | {"card_share_permille": share}

    def _devices(self, machine: Machine) -> list[str]:
        slices = NvmlValues(machine.nvml(self._index, [SLICES])).number(SLICES) or 0
        return [f"mig{number}" for number in range(min(slices, MOST_SLICES))]

    def _read_shares(self, machine: Machine) -> dict[int | None, int]:
        devices, shares = self._devices(machine), {}
        for device in devices:
            calls = f"{device}/nvmlDeviceGetGpuInstanceId()", f"{device}/nvmlDeviceGetAttributes()"
            values = NvmlValues(machine.nvml(self._index, calls))
            if slices := values.number(calls[1], "gpuInstanceSliceCount"):
                shares[values.number(calls[0])] = round(1000 * slices / len(devices))
        return shares
