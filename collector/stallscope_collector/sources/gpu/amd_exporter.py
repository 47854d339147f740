"""Reads AMD's device-metrics-exporter, to complete what sysfs gives or in its place."""

import re
from collections import defaultdict
from collections.abc import Iterable

from prometheus_client.samples import Sample

from stallscope_collector.machine import Machine
from stallscope_collector.sources import Readings, SharedState, Unparsable, Unreadable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu import amd_page, amd_sysfs, amd_throttling
from stallscope_collector.sources.gpu.amd_page import AmdExporterGpu
from stallscope_collector.sources.gpu.amd_sysfs import AmdDevice
from stallscope_collector.sources.gpu.cached_readings import Card
from stallscope_collector.sources.gpu.exporter import GpuExporter, slurm_workloads
from stallscope_collector.tables.gpu import GpuInfo


class AmdExporter(GpuExporter):
    name = "amd_exporter"
    vendor = "amd"
    program = "AMD's device-metrics-exporter"
    default_url = "http://127.0.0.1:5000/metrics"
    line = re.compile(r"(\w+_)?gpu_")

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._throttling = Counters()
        self._traffic = Counters()
        self._names_jobs = False

    def has_hardware(self, machine: Machine) -> bool:
        return bool(amd_sysfs.find(machine))

    def wanted(self, name: str) -> bool:
        return amd_page.short_name(name) in amd_page.NAMES

    def refreshed(self, machine: Machine, samples: list[Sample], now_ms: int, tick: int) -> Readings:
        gpus, devices = amd_page.gpus(samples), amd_sysfs.find(machine)
        self._names_jobs |= any(slurm_workloads(gpu.jobs) for gpu in gpus)
        self._throttling.begin_round(now_ms)
        self._traffic.begin_round(now_ms)
        infos = _matched(gpus, devices) if devices else {gpu: GpuInfo(gpu=gpu.name) for gpu in gpus}
        self.store([self._card(gpu, info) for gpu, info in infos.items()], now_ms)
        yield Unparsable(sum(gpu.damaged for gpu in gpus))
        if len(infos) < len(gpus):
            yield Unreadable("which card some of its values are of: their `serial_number` matches none in sysfs")

    def _card(self, gpu: AmdExporterGpu, info: GpuInfo) -> Card:
        info.model, info.serial, info.driver = (
            gpu.labels.get("card_model"),
            gpu.serial,
            gpu.labels.get("driver_version"),
        )
        info.memory_total_mib = gpu.first(amd_page.MEMORY_TOTAL)
        card = Card(info, workloads=slurm_workloads(gpu.jobs) if self._names_jobs else None)
        values = gpu.columns() | {column: self._rate(gpu, name) for column, name in amd_page.TRAFFIC.items()}
        gpu.damaged += sum(not card.put(column, value) for column, value in values.items() if value is not None)
        levels = {key: gpu.first(names) for key, names in amd_page.ACCUMULATORS.items()}
        card.counters = amd_throttling.times(self._throttling, info.gpu, levels)
        return card

    def _rate(self, gpu: AmdExporterGpu, name: str) -> int | None:
        """MiB a second over all XGMI links, unless one of them has no increase to give."""
        grown = self._traffic.increases((gpu.name, name), gpu.parts(name))
        interval_ms = grown.pop("interval_ms")
        if not interval_ms or not grown or None in grown.values():
            return None
        return round(sum(filter(None, grown.values())) / 1024 * 1000 / interval_ms)


def _matched(gpus: Iterable[AmdExporterGpu], devices: list[AmdDevice]) -> dict[AmdExporterGpu, GpuInfo]:
    """By serial number. The two dies of an MI250 share theirs, and come in the order of the bus."""
    boards, infos = defaultdict(list), {}
    for gpu in gpus:
        boards[gpu.serial].append(gpu)
    for serial, dies in boards.items():
        cards = [device for device in devices if serial and device.serial == serial]
        if len(cards) == len(dies):
            for gpu, device in zip(sorted(dies, key=lambda die: die.index or 0), cards, strict=True):
                infos[gpu] = GpuInfo(gpu=device.uuid, pci_address=device.slot)
    return infos


SOURCE = AmdExporter
