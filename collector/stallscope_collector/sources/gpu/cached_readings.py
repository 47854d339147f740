"""A GPU's readings as an exporter or a tool last gave them, and how they complete a row."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stallscope_collector.tables.gpu import Gpu, GpuInfo

OLDEST_MS = 75_000  # Two missed refreshes of dcgm-exporter's 30 s, and a margin.
FULL_LOAD = 0.7
BUSY_PCT = 90
BUSY = ("utilisation_pct", "graphics_active_permille", "sm_active_permille")
KINDS_OF_WORK = ("sm_occupancy_permille", "tensor_active_permille", "dram_active_permille")
AGEING = {*BUSY, "tensor_active_permille", "power_w"}


class MigInstance(NamedTuple):
    share_permille: int | None
    activity: dict[str, int]
    """The `own_` columns of `gpu_holder`."""
    workloads: set[str]


@dataclass
class Card:
    """One GPU as a cache last gave it."""

    info: GpuInfo
    values: dict[str, int] = field(default_factory=dict)
    """Columns of `gpu`."""
    counters: dict[str, int | None] = field(default_factory=dict)
    """Columns of `gpu_counters`, since the cache's previous refresh."""
    workloads: set[str] | None = None
    """None where the cache knows nothing of jobs."""
    instances: dict[int, MigInstance] = field(default_factory=dict)
    changing: dict[str, object] = field(default_factory=dict)
    """The unrounded readings, by column, that differ at each refresh while this GPU works. Empty if it is idle."""
    missing: str | None = None
    """What is not measured if this cache is the only source, and the remedy."""

    def put(self, column: str, value: int) -> bool:
        """Keep the value, unless no GPU can have it."""
        if possible := value in (Gpu.columns[column].limits or ()):
            self.values[column] = value
        return possible


class Cached(NamedTuple):
    card: Card
    age_ms: int
    frozen: bool = False
    """The card's `changing` readings have stayed the same for too long, and are left out."""

    def fill(self, row: Gpu) -> None:
        """Give the row the values that it lacks."""
        left_out = self.card.changing if self.frozen else ()
        lacking = {
            column: value
            for column, value in self.card.values.items()
            if getattr(row, column) is None and column not in left_out
        }
        for column, value in lacking.items():
            setattr(row, column, value)
        if lacking.keys() & AGEING:
            row.activity_age_ms = self.age_ms

    def instance_columns(self, number: int | None) -> dict[str, Any]:
        """Columns of `gpu_holder` for a MIG instance."""
        if number is None or not (instance := self.card.instances.get(number)):
            return {}
        columns = {"card_share_permille": instance.share_permille}
        if instance.activity and not self.frozen:
            columns |= instance.activity | {"own_activity_age_ms": self.age_ms}
        return columns


def drop_stuck_activity(row: Gpu) -> int:
    """Drop counters that read 0 while power or utilisation shows work. Return how many were dropped."""
    limit = row.default_power_limit_w or row.power_limit_w or row.max_power_limit_w
    at_full_power = limit and (row.power_w or 0) >= FULL_LOAD * limit
    # Both measure the time in which any kernel ran, so they cannot be this far apart.
    contradicted = row.graphics_active_permille == 0 and (row.utilisation_pct or 0) >= BUSY_PCT
    if not (at_full_power or contradicted):
        return 0
    stuck = [column for column in BUSY if getattr(row, column) == 0]
    if set(stuck) - {"utilisation_pct"}:  # These come from the same profiling counters.
        stuck += [column for column in KINDS_OF_WORK if getattr(row, column) == 0]
    for column in stuck:
        setattr(row, column, None)
    return len(stuck)
