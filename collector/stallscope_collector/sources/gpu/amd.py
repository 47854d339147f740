"""Reads AMD GPUs through sysfs. Each is a source of its own, because a read blocks while its GPU is reset."""

from stallscope_collector.machine import Machine, read_optional
from stallscope_collector.sources import (
    AbsentError,
    GpuProcesses,
    Interval,
    Readings,
    SharedState,
    SourceError,
    Unparsable,
    Unreadable,
)
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu import amd_processes, amd_sysfs, pci, providers
from stallscope_collector.sources.gpu.amd_sysfs import AmdDevice, Files
from stallscope_collector.sources.gpu.cached_readings import Cached, Card, drop_stuck_activity
from stallscope_collector.tables.gpu import GpuCounters


class AmdGpu(providers.GpuReader):
    vendor = "amd"

    def __init__(self, findings: SharedState, index: int, device: AmdDevice) -> None:
        super().__init__(findings)
        self.name = f"amd/{device.slot}"
        self.index = index
        self.device: AmdDevice | None = None
        self._described: tuple[AmdDevice, int] | None = None
        self._sensors = ""
        self._highest_clock: int | None = None
        self._errors: tuple[int | None, int | None] = None, None
        self._slow_due = Interval(10)
        self._counted: Card | None = None
        self._ecc = Counters()
        self._counters = Counters()

    def set_device(self, device: AmdDevice | None) -> None:
        self.device = device
        if device:
            self.set_identity(device.uuid, device.slot)
        else:
            self.uuid = None

    def sample(self, machine: Machine, tick: int) -> Readings:
        if not (device := self.device):
            yield Unreadable("this GPU: the amdgpu driver no longer has it")
            return
        files, now_ms = Files(machine, device), machine.monotonic_ms()
        cached = providers.cached_for(self, now_ms)
        if self._described != (device, tick // 60):
            self._described = device, tick // 60
            self._sensors, self._highest_clock = files.sensors(), files.highest_clock()
            info = files.info(self._sensors)
            info.model = info.model or next(filter(None, (each.card.info.model for each in cached)), None)
            yield info
        if slow_due := self._slow_due.due(tick):
            self._errors = files.memory_errors()

        row = files.row(self._sensors)
        row.gpu_index, row.lost = self.index, 0
        if row.utilisation_pct is None and row.power_w is None and self._is_off_the_bus(machine, device):
            row.lost = 1
            yield row
            raise SourceError(f"{device.uuid} has gone from the PCI bus")
        row.max_sm_clock_mhz = self._highest_clock
        row.ecc_corrected_total, row.ecc_uncorrected_total = self._errors
        for each in cached:
            each.fill(row)
        self._ecc.begin_round(now_ms)
        providers.count_new_errors(row, self._ecc)
        yield from self._counter_rows(files, cached, now_ms, due=slow_due)
        yield Unparsable(files.damaged + drop_stuck_activity(row))
        yield row
        if row.utilisation_pct is None and row.power_w is None:
            raise SourceError(f"{device.uuid} does not answer: it is suspended or being reset; see the kernel's log")

    def _is_off_the_bus(self, machine: Machine, device: AmdDevice) -> bool:
        on_bus = pci.responds(machine, device.slot)
        return not (read_optional(machine, f"{device.folder}/uevent") if on_bus is None else on_bus)

    def _counter_rows(self, files: Files, cached: list[Cached], now_ms: int, *, due: bool) -> Readings:
        """If a cache has throttle times, there is a row at each of its refreshes. Otherwise, when it is due."""
        card = next((each.card for each in cached if each.card.counters), None)
        if (card is not self._counted) if card else due:
            self._counted = card
            replays = files.number("pcie_replay_count")
            own = self._counters.since_last(now_ms, {"pcie_replays": replays})
            yield GpuCounters(gpu=self.uuid, pcie_replays_total=replays, **own | (card.counters if card else {}))


class AmdDriver(providers.GpuDriver):
    name = "amd"
    vendor = "amd"

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._gpus: dict[str, AmdGpu] = {}
        self._kfd_slots: dict[int, str] = {}
        self._search_due = Interval(10)

    def sample(self, machine: Machine, tick: int) -> Readings:
        if self._search_due.due(tick):
            self._search(machine)
        if not self.lists_all:
            raise AbsentError("the amdgpu driver has no GPU")
        try:
            processes = amd_processes.by_slot(machine, self._kfd_slots)
        except OSError:
            processes = {}
        for slot, gpu in self._gpus.items():
            if gpu.uuid and (on_gpu := processes.get(slot.partition(".")[0])) is not None:
                self.findings.gpu_processes[gpu.uuid] = GpuProcesses(tick, on_gpu)
            elif gpu.uuid:
                yield Unreadable(
                    "the processes on AMD GPUs (they need /sys/class/kfd, and leave to open /dev/kfd and /dev/dri)"
                )

    def _search(self, machine: Machine) -> None:
        devices = {device.slot: device for device in amd_sysfs.find(machine)}
        for slot, device in devices.items():
            if slot not in self._gpus:
                self._gpus[slot] = AmdGpu(self.findings, len(self._gpus), device)
        for slot, gpu in self._gpus.items():
            gpu.set_device(devices.get(slot))
            self.findings.devices[gpu.name] = gpu
        self.lists_all = bool(devices)
        self._kfd_slots = amd_processes.slots_by_id(machine) if devices else {}


SOURCE = AmdDriver
