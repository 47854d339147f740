"""Groups dcgm-exporter's samples by GPU. They repeat for each job and each MIG instance."""

import re
from collections import defaultdict

from prometheus_client.samples import Sample

from stallscope_collector.schema import LARGEST_MEASURE
from stallscope_collector.sources.gpu.dcgm_fields import QUANTITIES, is_blank, short_name
from stallscope_collector.tables.gpu import Gpu

WHOLE_CARD = ""
UTILISATION_RATIO = "DEV_GPU_UTIL_RATIO"
_UUID = re.compile(r"GPU-[\w-]{1,64}", re.ASCII)
_SLICES = re.compile(r"([1-8])g\.")


class DcgmGpu:
    def __init__(self) -> None:
        self.labels: dict[str, str] = {}
        self.jobs: dict[str, set[str]] = defaultdict(set)
        """By MIG instance."""
        self.slices: dict[str, int] = {}
        """The size of each MIG instance."""
        self.damaged = 0
        self.unrounded: dict[str, dict[str, float]] = {}
        """Each quantity by MIG instance, once `quantities` has run."""
        self._values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, sample: Sample) -> None:
        self.labels |= {name: text for name, text in sample.labels.items() if text}
        if instance := sample.labels.get("GPU_I_ID", WHOLE_CARD):
            size = _SLICES.search(sample.labels.get("GPU_I_PROFILE", ""))
            self.slices[instance] = int(size[1]) if size else 1
        self.jobs[instance].add(sample.labels.get("hpc_job", ""))
        self._values[short_name(sample.name)][instance].append(sample.value)

    def quantities(self, *, ratio_is_percent: bool) -> dict[str, int]:
        found = {}
        for quantity, names in QUANTITIES.items():
            for name, factor in names.items():
                if parts := self._parts(
                    quantity, name, 1 if ratio_is_percent and name == UTILISATION_RATIO else factor
                ):
                    self.unrounded[quantity] = parts
                    if (value := self._of_card(quantity, parts)) is not None:
                        found[quantity] = round(value)
                    break
        return found

    def share(self, instance: str) -> float:
        """A MIG instance's share of the card's compute slices."""
        card = max(sum(self.slices.values()), 4 if "A30" in self.labels.get("modelName", "") else 7)
        return self.slices[instance] / card

    def all_jobs(self) -> set[str]:
        return set().union(*self.jobs.values())

    def _parts(self, quantity: str, name: str, factor: float) -> dict[str, float]:
        """The value of each MIG instance, or of the whole GPU. Impossible values are left out and counted."""
        limits = Gpu.columns[quantity].limits if quantity in Gpu.columns else None
        limits = limits or range(LARGEST_MEASURE)
        parts = {}
        for instance, repeats in self._values.get(name, {}).items():
            value = max(repeats)
            if is_blank(value, factor) or (value == 0 and 0 not in limits):  # 0 °C is a sensor that is not there.
                continue
            if value >= 0 and round(value * factor) in limits:
                parts[instance] = value * factor
            else:
                self.damaged += 1
        return parts

    def _of_card(self, quantity: str, parts: dict[str, float]) -> float | None:
        if self.slices and quantity.endswith("utilisation_pct"):
            return None  # Under MIG it is 0 whatever runs.
        if WHOLE_CARD in parts:
            return parts[WHOLE_CARD]
        if not quantity.endswith(("_permille", "_mib")):
            return max(parts.values())  # Every instance repeats the board's power, heat and clocks.
        if parts.keys() != self.slices.keys():
            return None
        if quantity.endswith("_mib"):
            return sum(parts.values())
        return sum(value * self.share(instance) for instance, value in parts.items())


def by_uuid(samples: list[Sample]) -> tuple[dict[str, DcgmGpu], int]:
    """The GPUs on a page, and how many samples were damaged. Switches, links and CPUs have no such label."""
    gpus, damaged = defaultdict[str, DcgmGpu](DcgmGpu), 0
    for sample in samples:
        uuid = sample.labels.get("UUID", sample.labels.get("uuid"))
        if uuid and _UUID.fullmatch(uuid):
            gpus[uuid].add(sample)
        elif uuid:
            damaged += 1
    return gpus, damaged


def ratio_is_percent(samples: list[Sample], so_far: bool) -> bool:
    """DCGM 4.6 gives percent under the ratio's name. Only 0 and 1 could be either."""
    values = [sample.value for sample in samples if short_name(sample.name) == UTILISATION_RATIO]
    return not any(value % 1 for value in values) and (so_far or any(1 < value <= 100 for value in values))
