"""Groups the samples of AMD's exporter by GPU, and maps their names to columns."""

from collections import defaultdict
from collections.abc import Iterable

from prometheus_client.samples import Sample

from stallscope_collector.sources.values import integer

# The names come without `gpu_` and the site's prefix before it, the best first.
COLUMNS = {
    "utilisation_pct": ("gfx_activity", "usage"),
    "memory_utilisation_pct": ("umc_activity",),
    "memory_used_mib": ("used_vram",),
    "ecc_corrected_total": ("ecc_correct_total",),
    "ecc_uncorrected_total": ("ecc_uncorrect_total",),
}
SENSORS = {
    "power_w": ("package_power", "average_package_power", "power_usage"),
    "temperature_c": ("junction_temperature", "edge_temperature"),
    "memory_temperature_c": ("memory_temperature",),
    "sm_clock_mhz": ("clock_system",),
    "memory_clock_mhz": ("clock_memory",),
}
ACCUMULATORS = {
    "accumulation_counter": ("violation_current_accumulated_counter", "current_accumulated_counter"),
    "ppt_accumulated": ("violation_ppt_residency_accumulated",),
    "socket_thermal_accumulated": (
        "violation_socket_thermal_residency_accumulated",
        "violation_soc_thermal_residency_accumulated",
    ),
    "hbm_thermal_accumulated": ("violation_hbm_thermal_residency_accumulated",),
    "vr_thermal_accumulated": (
        "violation_vr_thermal_residency_accumulated",
        "violation_vr_thermal_tracking_accumulated",
    ),
    "prochot_accumulated": (
        "violation_processor_hot_residency_accumulated",
        "violation_proc_hot_residency_accumulated",
    ),
}
MEMORY_TOTAL = ("total_vram", "total_memory")
TRAFFIC = {"nvlink_tx_mib_per_s": "xgmi_link_tx", "nvlink_rx_mib_per_s": "xgmi_link_rx"}
NAMES = {"clock", *MEMORY_TOTAL, *TRAFFIC.values()}.union(*(COLUMNS | SENSORS | ACCUMULATORS).values())
ALL_ONES = (2**16 - 1, 2**32 - 1)


def short_name(metric: str) -> str:
    return metric.partition("gpu_")[2]


def unsupported(value: float) -> bool:
    return value in ALL_ONES or value >= 2**63


class AmdExporterGpu:
    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = labels
        self.serial = labels.get("serial_number")
        self.index = integer(labels.get("gpu_id"))
        self.name = labels.get("gpu_uuid") or "-".join(filter(None, ("amd", self.serial, labels.get("gpu_id"))))
        self.jobs: set[str] = set()
        self.partitioned = False
        self.damaged = 0
        self._values: dict[str, dict[str, int | None]] = defaultdict(dict)

    def add(self, name: str, labels: dict[str, str], value: float) -> None:
        if name == "clock":
            name += "_" + labels.get("clock_type", "").lower().removeprefix("gpu_clock_type_")
        part = labels.get("link_index") or labels.get("clock_index", "")
        if cut_off := name in TRAFFIC.values() and bool(value % 1):
            self.damaged += 1
        self._values[name][part] = None if cut_off or unsupported(value) else round(value)

    def parts(self, name: str) -> dict[str, int | None]:
        return self._values.get(name, {})

    def first(self, names: Iterable[str], *, zero: bool = True) -> int | None:
        """The mean over the parts, such as the compute dies, of the first name that has a value."""
        for name in names:
            if values := [value for value in self.parts(name).values() if value or (zero and value == 0)]:
                return sum(values) // len(values)
        return None

    def columns(self) -> dict[str, int | None]:
        found = {column: self.first(names) for column, names in COLUMNS.items()}
        found |= {column: self.first(names, zero=False) for column, names in SENSORS.items()}
        return found | {"gpu_index": self.index} | ({"memory_used_mib": None} if self.partitioned else {})


def gpus(samples: list[Sample]) -> list[AmdExporterGpu]:
    """Only a card's first partition has its readings. The others give 0 W, busy or not, and add just their jobs."""
    found: dict[tuple[str | None, ...], AmdExporterGpu] = {}
    partitions = []
    for sample in samples:
        labels = {name.lower(): text for name, text in sample.labels.items() if text}
        key = labels.get("serial_number"), labels.get("gpu_id") or labels.get("gpu_uuid")
        if integer(labels.get("gpu_partition_id")):
            partitions.append(labels)
        elif any(key):
            gpu = found.get(key) or found.setdefault(key, AmdExporterGpu(labels))
            gpu.add(short_name(sample.name), labels, sample.value)
            gpu.jobs.add(labels.get("job_id", ""))
    for labels in partitions:
        for gpu in found.values():
            if gpu.serial == labels.get("serial_number"):
                gpu.partitioned = True
                gpu.jobs.add(labels.get("job_id", ""))
    return list(found.values())
