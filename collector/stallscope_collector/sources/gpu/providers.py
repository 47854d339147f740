"""The base classes of GPU sources: drivers list GPUs, readers read one, and caches hold an exporter's values.

These sources find one another in `findings.devices`.
"""

from collections.abc import Iterable
from typing import ClassVar

from stallscope_collector.sources import SharedState, Source, Stage
from stallscope_collector.sources.counters import Counters, Levels
from stallscope_collector.sources.gpu import pci
from stallscope_collector.sources.gpu.cached_readings import OLDEST_MS, Cached, Card
from stallscope_collector.tables.gpu import Gpu


class GpuDriver(Source):
    """Lists one vendor's GPUs, and gives each a reader."""

    stage = Stage.DRIVERS
    vendor: ClassVar[str]

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self.lists_all = False
        self.released = False
        """The agent has released the driver on request, so its GPUs may leave the bus for a moment."""
        findings.devices[self.name] = self


class GpuReader(Source):
    """Reads one GPU through its driver. While it has a `uuid`, no other source gives that GPU's rows."""

    stage = Stage.GPUS
    vendor: ClassVar[str]
    index: int
    uuid: str | None = None
    slot: str | None = None
    ever_read: frozenset[str] = frozenset()
    identifying = False
    lost_without_uuid = False

    def set_identity(self, uuid: str, slot: str | None) -> None:
        self.uuid, self.slot, self.ever_read = uuid, slot, self.ever_read | {uuid}
        if slot:
            self.findings.gpu_by_pci[slot] = uuid


class GpuCache(Source):
    """Holds the latest values of an exporter or a tool. They may already be old when they are fetched."""

    vendor: ClassVar[str]
    patience_s = 15

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._latest: tuple[list[tuple[Card, int]], int] = [], 0
        findings.devices[self.name] = self

    def store(self, cards: list[Card], now_ms: int) -> None:
        """A GPU's readings can freeze while the rest of the page changes, so each has its own time of change."""
        earlier = {card.info.gpu: (card.changing, changed_ms) for card, changed_ms in self._latest[0]}
        timed = []
        for card in cards:
            changing, changed_ms = earlier.get(card.info.gpu, ({}, now_ms))
            timed.append((card, changed_ms if changing and changing == card.changing else now_ms))
        self._latest = timed, now_ms

    def fresh(self, now_ms: int) -> list[Cached]:
        cards, kept_ms = self._latest
        if now_ms - kept_ms > OLDEST_MS or self.is_of_another_node(card.info.gpu for card, _ in cards):
            return []
        return [
            Cached(card, max(0, now_ms - (kept_ms if frozen else changed_ms)), frozen)
            for card, changed_ms in cards
            for frozen in [now_ms - changed_ms > OLDEST_MS]
        ]

    def is_of_another_node(self, uuids: Iterable[str | None]) -> bool:
        """A load balancer, such as a Kubernetes Service, may answer with any node's GPUs."""
        own = {uuid for reader in readers(self.findings) if reader.vendor == self.vendor for uuid in reader.ever_read}
        return bool(own) and own.isdisjoint(uuids)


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


def count_new_errors(row: Gpu, counters: Counters) -> None:
    levels: Levels = {"fixed": row.ecc_corrected_total, "not": row.ecc_uncorrected_total}
    new = counters.increases(row.gpu, levels)
    row.ecc_corrected, row.ecc_uncorrected = new["fixed"], new["not"]
