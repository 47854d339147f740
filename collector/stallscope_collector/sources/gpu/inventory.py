"""Reports missing GPUs as lost, and gives rows to GPUs that only an exporter or a tool reports."""

from stallscope_collector.machine import Machine, entries_optional
from stallscope_collector.sources import Interval, Readings, SharedState, Source, SourceError, SourceOptions, Stage
from stallscope_collector.sources.gpu import expected, pci, providers
from stallscope_collector.sources.gpu.cache_only import CacheOnlyGpus
from stallscope_collector.sources.gpu.cached_readings import Cached
from stallscope_collector.sources.gpu.expected import ExpectedGpu
from stallscope_collector.sources.gpu.providers import GpuReader
from stallscope_collector.tables.events import Event
from stallscope_collector.tables.gpu import Gpu

SETTLING_S = 30  # A driver that is loading finds its GPUs one by one.
ADVICE = "if it was taken out on purpose, add it to `removed` in [agent.sources.gpu_inventory] and restart the agent"


class InventoryOptions(SourceOptions, frozen=True):
    removed: tuple[str, ...] = ()
    """UUIDs or PCI addresses of GPUs that are no longer expected."""


class GpuInventory(Source):
    name = "gpu_inventory"
    stage = Stage.HOLDERS
    Options = InventoryOptions

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._removed = {pci.address(name) or name for name in findings.options[self.name].removed}
        self._bookmark = findings.bookmarks.get(self.name, expected.NONE)
        self._expected = expected.from_bookmark(self._bookmark)
        self._cache_only_gpus = CacheOnlyGpus(findings)
        self._missing_since: dict[ExpectedGpu, int] = {}
        self._lost: set[ExpectedGpu] = set()
        self._driver_slots: list[str] = []
        self._driver_slots_due = Interval(60)
        self._publish()

    def sample(self, machine: Machine, tick: int) -> Readings:
        now_ms, readers = machine.monotonic_ms(), providers.readers(self.findings)
        identifying = {reader.vendor for reader in readers if reader.identifying}
        seen = {ExpectedGpu(reader.vendor, reader.slot, uuid) for reader in readers if (uuid := reader.uuid)}
        cache_only = self._known_only_to_caches(seen, identifying, now_ms)
        # A cache goes on repeating a GPU's last values after it has gone.
        cache_only = {gpu: each for gpu, each in cache_only.items() if pci.responds(machine, gpu.slot) is not False}
        yield from self._cache_only_gpus.rows(list(cache_only.values()), now_ms, tick)

        seen |= cache_only.keys()
        self._expected = {gpu for gpu in expected.updated(self._expected, seen) if self._wanted(gpu)}
        self._publish()
        if (bookmark := expected.to_bookmark(self._expected)) != self._bookmark:
            self._bookmark = bookmark
            yield self._event(f"{tick}", "gpu_inventory", "info", f"GPUs expected on this node: {len(self._expected)}")

        drivers = providers.drivers(self.findings)
        listed = {driver.vendor for driver in drivers if driver.lists_all}
        listed |= {gpu.vendor for gpu in cache_only} - {reader.vendor for reader in readers}
        lost = self._missing(machine, tick, seen, listed - identifying, readers)
        released = {driver.vendor for driver in drivers if driver.released}
        yield from self._report({gpu for gpu in lost if gpu.vendor not in released}, tick)

    def _known_only_to_caches(
        self, read: set[ExpectedGpu], identifying: set[str], now_ms: int
    ) -> dict[ExpectedGpu, Cached]:
        taken, found = {gpu.uuid for gpu in read}, {}
        slots = {gpu.uuid: gpu.slot for gpu in self._expected}
        for cache in providers.caches(self.findings):
            for cached in cache.fresh(now_ms) if cache.vendor not in identifying else ():
                uuid = cached.card.info.gpu or ""
                if uuid not in taken and cached.card.values.keys() - {"gpu_index"}:
                    taken.add(uuid)
                    found[ExpectedGpu(cache.vendor, providers.slot_of(cached.card) or slots.get(uuid), uuid)] = cached
        return found

    def _missing(
        self, machine: Machine, tick: int, seen: set[ExpectedGpu], listed: set[str], readers: list[GpuReader]
    ) -> set[ExpectedGpu]:
        without_uuid = [reader for reader in readers if reader.lost_without_uuid]
        self._missing_since = {gpu: self._missing_since.get(gpu, tick) for gpu in self._expected - seen}
        lost = set()
        for gpu, since in self._missing_since.items():
            on_bus = pci.responds(machine, gpu.slot)
            settled = not on_bus or without_uuid or tick - since >= SETTLING_S
            if on_bus is False or (gpu.vendor in listed and settled and not pci.is_passed_through(machine, gpu.slot)):
                lost.add(gpu)

        # GPUs that were never read. That alone is no fault: a container may be given only some GPUs.
        if self._driver_slots_due.due(tick):
            self._driver_slots = entries_optional(machine, pci.NVIDIA_GPUS)
        slots = set(map(pci.address, self._driver_slots)) - {gpu.slot for gpu in self._expected | seen} - {None}
        never_seen = {ExpectedGpu("nvidia", slot, f"nvidia-{slot}") for slot in slots}
        if len(never_seen) != len(without_uuid) - len(lost):
            never_seen = {gpu for gpu in never_seen if pci.responds(machine, gpu.slot) is False}
        lost |= never_seen
        lost |= {
            ExpectedGpu(reader.vendor, None, f"{reader.vendor}-{reader.index}") for reader in without_uuid[len(lost) :]
        }
        return set(filter(self._wanted, lost))

    def _report(self, lost: set[ExpectedGpu], tick: int) -> Readings:
        earlier, self._lost = self._lost, lost
        for gpu in sorted(lost, key=lambda gpu: gpu.uuid):
            yield Gpu(gpu=gpu.uuid, lost=1)
            if gpu not in earlier:
                event = self._event(f"{gpu.uuid}@{tick}", "gpu_missing", "critical", "A GPU of this node is missing")
                event.gpu, event.device, event.layer = gpu.uuid, gpu.slot, "hardware"
                event.action = f"Drain the node and power-cycle it; {ADVICE}"
                yield event
        if lost:
            raise SourceError(f"missing: {', '.join(sorted(gpu.uuid for gpu in lost))}; {ADVICE}")

    def _event(self, event_id: str, kind: str, severity: str, meaning: str) -> Event:
        return Event(
            source=self.name,
            event_id=event_id,
            bookmark=self._bookmark,
            kind=kind,
            severity=severity,
            count=1,
            meaning=meaning,
        )

    def _wanted(self, gpu: ExpectedGpu) -> bool:
        return not self._removed & {gpu.uuid, gpu.slot}

    def _publish(self) -> None:
        self.findings.gpu_by_pci.update({gpu.slot: gpu.uuid for gpu in self._expected if gpu.slot})


SOURCE = GpuInventory
