"""Where a GPU's row comes from: its driver if that can be read, and a cache for whatever that lacks.

These sources find one another in `findings.devices`.
"""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from stallscope_collector.sources import SharedState, Source, Stage
from stallscope_collector.sources.counters import Counters, Levels
from stallscope_collector.sources.gpu import pci
from stallscope_collector.tables.gpu import Gpu, GpuInfo

OLDEST_MS = 75_000  # Two missed refreshes of dcgm-exporter's 30 s, and a margin.
FULL_LOAD = 0.7
BUSY = ("utilisation_pct", "graphics_active_permille", "sm_active_permille")
KINDS_OF_WORK = ("sm_occupancy_permille", "tensor_active_permille", "dram_active_permille")
AGEING = {*BUSY, "tensor_active_permille", "power_w"}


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
    lacks: str | None = None
    """What stays unseen if this is all there is, and the remedy."""

    def put(self, column: str, value: int) -> bool:
        """Keep the value, unless no GPU can have it."""
        if possible := value in (Gpu.columns[column].limits or ()):
            self.values[column] = value
        return possible


class Cached(NamedTuple):
    card: Card
    age_ms: int


class GpuDriver(Source):
    """Lists one vendor's GPUs, and gives each a reader."""

    stage = Stage.DRIVERS
    vendor: ClassVar[str]

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self.lists_all = False
        self.let_go = False
        """An operator is at work on its GPUs, which may leave the bus for a moment."""
        findings.devices[self.name] = self


class GpuReader(Source):
    """Reads one GPU through its driver. While it has a `uuid`, no other source gives that GPU's rows."""

    stage = Stage.GPUS
    vendor: ClassVar[str]
    index: int
    uuid: str | None = None
    slot: str | None = None
    identifying = False
    lost_unnamed = False

    def answer_for(self, uuid: str, slot: str | None) -> None:
        self.uuid, self.slot = uuid, slot
        if slot:
            self.findings.gpu_by_pci[slot] = uuid


class GpuCache(Source):
    """An exporter or a tool, which is asked now and then and whose values may be older still."""

    vendor: ClassVar[str]
    patience_s = 15

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._latest: tuple[list[Card], int] = [], 0
        findings.devices[self.name] = self

    def keep(self, cards: list[Card], now_ms: int) -> None:
        self._latest = cards, now_ms

    def fresh(self, now_ms: int) -> list[Cached]:
        cards, changed_ms = self._latest
        age_ms = max(0, now_ms - changed_ms)
        return [Cached(card, age_ms) for card in cards] if age_ms <= OLDEST_MS else []


def readers(findings: SharedState) -> list[GpuReader]:
    return [each for each in findings.devices.copy().values() if isinstance(each, GpuReader)]


def drivers(findings: SharedState) -> list[GpuDriver]:
    return [each for each in findings.devices.copy().values() if isinstance(each, GpuDriver)]


def caches(findings: SharedState) -> list[GpuCache]:
    return [each for each in findings.devices.copy().values() if isinstance(each, GpuCache)]


def cached_for(reader: GpuReader, now_ms: int) -> list[Cached]:
    """What each cache has on the reader's GPU, the youngest first. Never by index: every tool has its own."""
    found = (each for cache in caches(reader.findings) for each in cache.fresh(now_ms))
    return sorted((each for each in found if each.card.info.gpu == reader.uuid), key=lambda each: each.age_ms)


def slot_of(card: Card) -> str | None:
    return pci.address(card.info.pci_address)


def fill(row: Gpu, cached: Cached) -> None:
    """Give the row what it lacks."""
    lacking = {column: value for column, value in cached.card.values.items() if getattr(row, column) is None}
    for column, value in lacking.items():
        setattr(row, column, value)
    if lacking.keys() & AGEING:
        row.activity_age_ms = cached.age_ms


def drop_stuck_activity(row: Gpu) -> int:
    """A GPU near its power limit is working, whatever a counter at 0 says. Return how many were dropped."""
    limit = row.default_power_limit_w or row.power_limit_w
    if not limit or (row.power_w or 0) < FULL_LOAD * limit:
        return 0
    stuck = [column for column in BUSY if getattr(row, column) == 0]
    if set(stuck) - {"utilisation_pct"}:  # These come from the same profiling counters.
        stuck += [column for column in KINDS_OF_WORK if getattr(row, column) == 0]
    for column in stuck:
        setattr(row, column, None)
    return len(stuck)


def count_new_errors(row: Gpu, counters: Counters) -> None:
    levels: Levels = {"fixed": row.ecc_corrected_total, "not": row.ecc_uncorrected_total}
    new = counters.increases(row.gpu, levels)
    row.ecc_corrected, row.ecc_uncorrected = new["fixed"], new["not"]
