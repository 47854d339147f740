"""Turns one GPU's readings from dcgm-exporter into the columns of the GPU tables."""

from stallscope_collector.sources.gpu import dcgm_fields, nvlink_domain, rated_power
from stallscope_collector.sources.gpu.cached_readings import Card, MigInstance
from stallscope_collector.sources.gpu.dcgm_page import DcgmGpu
from stallscope_collector.sources.gpu.exporter import slurm_workloads
from stallscope_collector.sources.values import integer, total
from stallscope_collector.tables.gpu import GpuInfo

NEEDED = {"sm_active_permille": "SM activity", "clock_reasons": "why clocks fall", "power_limit_w": "the power limit"}
LIMITS = {"power_limit_w", "default_power_limit_w", "max_power_limit_w"}
# Column of `gpu_holder`: the instance's quantity, and the factor to the column's unit.
INSTANCE_ACTIVITY = {
    "own_utilisation_pct": ("graphics_active_permille", 0.1),
    "own_sm_active_permille": ("sm_active_permille", 1),
    "own_tensor_active_permille": ("tensor_active_permille", 1),
    "own_dram_active_permille": ("dram_active_permille", 1),
}


def build(uuid: str, gpu: DcgmGpu, read: dict[str, int]) -> Card:
    card = Card(_info(uuid, gpu, read), {column: read[column] for column in dcgm_fields.GPU if column in read})
    if "memory_used_mib" in read:  # NVML counts the driver's reserve as used.
        card.put("memory_used_mib", read["memory_used_mib"] + read.get("memory_reserved_mib", 0))
    if (index := integer(gpu.labels.get("gpu"))) is not None:
        card.put("gpu_index", index)
    if not LIMITS & read.keys() and (rated := rated_power.watts(card.info.model)):
        card.put("max_power_limit_w", rated)
    if gpu.slices:
        card.put("mig_enabled", 1)
    card.instances = {number: _instance(gpu, name) for name in gpu.slices if (number := integer(name)) is not None}
    card.changing = {column: gpu.unrounded[column] for column in _changing_columns(gpu, read)}
    if missing := [words for column, words in NEEDED.items() if column not in card.values]:
        card.missing = f"{', '.join(missing)} (start dcgm-exporter with `-f dcgm-counters.csv`, from deploy/)"
    return card


def _info(uuid: str, gpu: DcgmGpu, read: dict[str, int]) -> GpuInfo:
    labels = gpu.labels
    memory = total(read, "memory_used_mib", "memory_free_mib", "memory_reserved_mib")
    return GpuInfo(
        gpu=uuid,
        model=labels.get("modelName"),
        serial=labels.get("DCGM_FI_DEV_SERIAL"),
        pci_address=labels.get("pci_bus_id"),
        driver=labels.get("DCGM_FI_DRIVER_VERSION") or labels.get("DCGM_FI_SYSTEM_DRIVER_VERSION"),
        nvlink_domain=nvlink_domain.name(labels.get("DCGM_FI_DEV_FABRIC_CLUSTER_UUID"), read.get("clique")),
        memory_total_mib=None if gpu.slices else read.get("memory_total_mib", memory),
    )


def _instance(gpu: DcgmGpu, name: str) -> MigInstance:
    activity = {
        column: round(gpu.unrounded[quantity][name] * factor)
        for column, (quantity, factor) in INSTANCE_ACTIVITY.items()
        if name in gpu.unrounded.get(quantity, ())
    }
    return MigInstance(round(1000 * gpu.share(name)), activity, slurm_workloads(gpu.jobs[name]))


def _changing_columns(gpu: DcgmGpu, read: dict[str, int]) -> list[str]:
    """The profiling counters have six digits, and can freeze alone. Without them, power has three decimals."""
    activity = [column for column in gpu.unrounded if column.endswith("_permille")]
    if any(0 < value < 1000 for column in activity for value in gpu.unrounded[column].values()):
        return activity + [column for column in gpu.unrounded if column.endswith("_mib_per_s")]
    return ["utilisation_pct", "power_w"] if read.get("utilisation_pct") and "power_w" in read else []
