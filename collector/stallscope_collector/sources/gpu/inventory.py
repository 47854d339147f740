"""Gives a row to each GPU that no driver answers for: from a cache if one knows it, and as lost if it is missing."""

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
        self._relay = CacheOnlyGpus(findings)
        self._unseen_since: dict[ExpectedGpu, int] = {}
        self._lost: set[ExpectedGpu] = set()
        self._bound: list[str] = []
        self._bound_due = Interval(60)
        self._publish()

    def sample(self, machine: Machine, tick: int) -> Readings:
        now_ms, readers = machine.monotonic_ms(), providers.readers(self.findings)
        unsettled = {reader.vendor for reader in readers if reader.identifying}
        seen = {ExpectedGpu(reader.vendor, reader.slot, uuid) for reader in readers if (uuid := reader.uuid)}
        relayed = self._only_cached(seen, unsettled, now_ms)
        # A cache goes on repeating a GPU's last values after it has gone.
        relayed = {seat: each for seat, each in relayed.items() if pci.answers(machine, seat.slot) is not False}
        yield from self._relay.rows(list(relayed.values()), now_ms, tick)

        seen |= relayed.keys()
        self._expected = {seat for seat in expected.updated(self._expected, seen) if self._wanted(seat)}
        self._publish()
        if (bookmark := expected.to_bookmark(self._expected)) != self._bookmark:
            self._bookmark = bookmark
            yield self._event(f"{tick}", "gpu_inventory", "info", f"GPUs expected on this node: {len(self._expected)}")

        drivers = providers.drivers(self.findings)
        listed = {driver.vendor for driver in drivers if driver.lists_all}
        listed |= {seat.vendor for seat in relayed} - {reader.vendor for reader in readers}
        lost = self._missing(machine, tick, seen, listed - unsettled, readers)
        let_go = {driver.vendor for driver in drivers if driver.let_go}
        yield from self._report({seat for seat in lost if seat.vendor not in let_go}, tick)

    def _only_cached(self, read: set[ExpectedGpu], unsettled: set[str], now_ms: int) -> dict[ExpectedGpu, Cached]:
        taken, found = {seat.uuid for seat in read}, {}
        slots = {seat.uuid: seat.slot for seat in self._expected}
        for cache in providers.caches(self.findings):
            for cached in cache.fresh(now_ms) if cache.vendor not in unsettled else ():
                uuid = cached.card.info.gpu or ""
                if uuid not in taken and cached.card.values.keys() - {"gpu_index"}:
                    taken.add(uuid)
                    found[ExpectedGpu(cache.vendor, providers.slot_of(cached.card) or slots.get(uuid), uuid)] = cached
        return found

    def _missing(
        self, machine: Machine, tick: int, seen: set[ExpectedGpu], listed: set[str], readers: list[GpuReader]
    ) -> set[ExpectedGpu]:
        unnamed = [reader for reader in readers if reader.lost_unnamed]
        self._unseen_since = {seat: self._unseen_since.get(seat, tick) for seat in self._expected - seen}
        lost = set()
        for seat, since in self._unseen_since.items():
            on_bus = pci.answers(machine, seat.slot)
            settled = not on_bus or unnamed or tick - since >= SETTLING_S
            if on_bus is False or (seat.vendor in listed and settled and not pci.given_to_a_guest(machine, seat.slot)):
                lost.add(seat)

        # Those that were never seen alive. Being unread proves nothing: a container may be given only some GPUs.
        if self._bound_due.due(tick):
            self._bound = entries_optional(machine, pci.NVIDIA_GPUS)
        slots = set(map(pci.address, self._bound)) - {seat.slot for seat in self._expected | seen} - {None}
        strangers = {ExpectedGpu("nvidia", slot, f"nvidia-{slot}") for slot in slots}
        if len(strangers) != len(unnamed) - len(lost):
            strangers = {seat for seat in strangers if pci.answers(machine, seat.slot) is False}
        lost |= strangers
        lost |= {ExpectedGpu(reader.vendor, None, f"{reader.vendor}-{reader.index}") for reader in unnamed[len(lost) :]}
        return set(filter(self._wanted, lost))

    def _report(self, lost: set[ExpectedGpu], tick: int) -> Readings:
        earlier, self._lost = self._lost, lost
        for seat in sorted(lost, key=lambda seat: seat.uuid):
            yield Gpu(gpu=seat.uuid, lost=1)
            if seat not in earlier:
                event = self._event(f"{seat.uuid}@{tick}", "gpu_missing", "critical", "A GPU of this node is missing")
                event.gpu, event.device, event.layer = seat.uuid, seat.slot, "hardware"
                event.action = f"Drain the node and power-cycle it; {ADVICE}"
                yield event
        if lost:
            raise SourceError(f"missing: {', '.join(sorted(seat.uuid for seat in lost))}; {ADVICE}")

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

    def _wanted(self, seat: ExpectedGpu) -> bool:
        return not self._removed & {seat.uuid, seat.slot}

    def _publish(self) -> None:
        self.findings.gpu_by_pci.update({seat.slot: seat.uuid for seat in self._expected if seat.slot})


SOURCE = GpuInventory
