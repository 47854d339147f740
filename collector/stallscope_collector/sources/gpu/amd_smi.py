"""Runs `amd-smi` for throttle counters and whatever else sysfs lacks. It takes a second, so it runs seldom."""

from stallscope_collector.machine import Machine, commands
from stallscope_collector.sources import AbsentError, Readings, SharedState, SourceError, Unparsable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu import amd_smi_output, amd_sysfs, amd_throttling, pci, providers
from stallscope_collector.sources.gpu.amd_smi_output import SmiEntry
from stallscope_collector.sources.gpu.cached_readings import Card
from stallscope_collector.tables.gpu import Gpu, GpuInfo

ROCM_BIN = "/opt/rocm/bin/"
# Each column's places in the output of amd-smi and then rocm-smi, the best first.
COLUMNS = {
    "utilisation_pct": ("usage/gfx_activity", "gpu use (%)"),
    "memory_utilisation_pct": ("usage/umc_activity", "gpu memory use (%)"),
    "memory_used_mib": ("mem_usage/used_vram",),
    "power_w": (
        "power/socket_power",
        "current socket graphics package power (w)",
        "average graphics package power (w)",
    ),
    "power_limit_w": ("max graphics package power (w)",),
    "temperature_c": ("temperature/hotspot", "temperature/edge", "temperature (sensor junction) (c)"),
    "memory_temperature_c": ("temperature/mem", "temperature (sensor memory) (c)"),
    "sm_clock_mhz": ("clock/gfx_0/clk", "sclk clock speed:"),
    "max_sm_clock_mhz": ("clock/gfx_0/max_clk",),
    "memory_clock_mhz": ("clock/mem_0/clk", "mclk clock speed:"),
    "ecc_corrected_total": ("ecc/total_correctable_count",),
    "ecc_uncorrected_total": ("ecc/total_uncorrectable_count",),
}


class AmdSmi(providers.GpuCache):
    name = "amd_smi"
    vendor = "amd"
    period_s = 30
    patience_s = 45

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._throttling = Counters()
        self._slots: dict[str | None, str | None] = {}
        self._slots_for: tuple[object, ...] = ()

    def sample(self, machine: Machine, tick: int) -> Readings:
        if not (uuids := {device.slot: device.uuid for device in amd_sysfs.find(machine)}):
            raise AbsentError("the amdgpu driver has no GPU")
        if self._exporter_has_throttling(machine.monotonic_ms()):
            self.store([], 0)
            raise AbsentError("not needed: AMD's exporter gives the same")
        entries = self._entries(machine, list(uuids))
        now_ms = machine.monotonic_ms()
        self._throttling.begin_round(now_ms)
        cards: dict[str, Card] = {}
        for slot, entry in entries:
            # A card's further partitions come after its first, and report 0 W whether busy or not.
            if slot in uuids and slot not in cards:
                cards[slot] = self._card(entry, GpuInfo(gpu=uuids[slot], pci_address=slot))
                yield Unparsable(entry.damaged)
        self.store(list(cards.values()), now_ms)
        if not cards:
            self._slots_for = ()
            raise SourceError("it lists none of the GPUs: add the agent's user to the groups `render` and `video`")

    def _exporter_has_throttling(self, now_ms: int) -> bool:
        others = (
            cache for cache in providers.caches(self.findings) if cache is not self and cache.vendor == self.vendor
        )
        return any(each.card.counters for cache in others for each in cache.fresh(now_ms))

    def _entries(self, machine: Machine, slots: list[str]) -> list[tuple[str | None, SmiEntry]]:
        if (metrics := _run(machine, "amd-smi", "metric", "--json")) is None:
            if (cards := _run(machine, "rocm-smi", "--showallinfo", "--json")) is None:
                raise AbsentError("amd-smi is not installed: without it or AMD's exporter, throttling is not seen")
            return [(pci.address(card.text("pci bus")), card) for card in cards]
        metrics = metrics or _run(machine, "amd-smi", "metric", "--throttle") or []
        if self._slots_for != (layout := (*slots, len(metrics))):  # Its indexes are its own, and count partitions.
            listed = _run(machine, "amd-smi", "list", "--json") or []
            self._slots_for, self._slots = layout, {each.text("gpu"): pci.address(each.text("bdf")) for each in listed}
        return [(self._slots.get(each.text("gpu")), each) for each in metrics]

    def _card(self, entry: SmiEntry, info: GpuInfo) -> Card:
        info.model = entry.text("card series")
        card = Card(info)
        for column, paths in COLUMNS.items():
            can_be_0 = 0 in (Gpu.columns[column].limits or ()) and column != "power_w"
            values = [value for value in map(entry.number, paths) if value or (can_be_0 and value == 0)]
            entry.damaged += bool(values) and not card.put(column, values[0])
        levels = {name: entry.number(f"throttle/{name}") for name in amd_throttling.ACCUMULATORS}
        card.counters = amd_throttling.times(self._throttling, info.gpu, levels)
        return card


def _run(machine: Machine, program: str, *arguments: str) -> list[SmiEntry] | None:
    """None if it is not installed. ROCm does not put its programs on the path."""
    for folder in ("", ROCM_BIN):
        try:
            output = commands.run(machine, [folder + program, *arguments], timeout_s=12)
        except FileNotFoundError:
            continue
        return [SmiEntry(fields) for fields in amd_smi_output.entries(output.stdout)]
    return None


SOURCE = AmdSmi
