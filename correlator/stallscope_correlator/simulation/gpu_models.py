"""The GPU models that a simulated cluster can have. The figures are from real telemetry of each."""

from typing import NamedTuple


class GpuSpecification(NamedTuple):
    name: str
    pci_id: str
    top_mhz: int
    limit_w: int
    lowest_limit_w: int
    idle_w: int
    """With a process on it that runs no kernel."""
    free_w: int
    memory_mib: int
    activity_counters: bool
    """Whether NVML gives SM, tensor and memory activity. It does so from Hopper on."""
    power_noise: float
    """The spread of power readings. Hopper reports a mean over a second, and Ampere an instant."""


H200 = GpuSpecification("NVIDIA H200", "10de:2335", 1980, 700, 200, 122, 75, 143_771, True, 0.007)
A100 = GpuSpecification("NVIDIA A100-SXM4-80GB", "10de:20b2", 1410, 400, 100, 84, 62, 81_920, False, 0.09)
GPU_MODELS = {"H200": H200, "A100": A100, "A100 with DCGM": A100._replace(activity_counters=True)}
