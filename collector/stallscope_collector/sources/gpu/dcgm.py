"""Reads NVIDIA's dcgm-exporter, to complete what NVML gives or in its place."""

import re

from prometheus_client.samples import Sample

from stallscope_collector.machine import Machine, kmsg, readable
from stallscope_collector.sources import Readings, SharedState, Unparsable, Unreadable
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.gpu import dcgm_card, dcgm_fields, dcgm_page, pci
from stallscope_collector.sources.gpu.cached_readings import Card
from stallscope_collector.sources.gpu.exporter import GpuExporter, slurm_workloads
from stallscope_collector.sources.gpu.providers import slot_of
from stallscope_collector.sources.kernel import xid
from stallscope_collector.sources.values import total
from stallscope_collector.tables.events import Event

OTHER_NODE = Unreadable(
    "this node's GPUs: `url` answers with another node's (give its Service `internalTrafficPolicy: Local`)"
)


class Dcgm(GpuExporter):
    name = "dcgm"
    vendor = "nvidia"
    program = "dcgm-exporter"
    default_url = "http://127.0.0.1:9400/metrics"
    line = re.compile("dcgm_", re.IGNORECASE)

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters()
        self._xids: dict[str, int] = {}
        self._ratio_is_percent = False
        self._names_jobs = False

    def has_hardware(self, machine: Machine) -> bool:
        return pci.has_nvidia_driver(machine)

    def wanted(self, name: str) -> bool:
        return dcgm_fields.short_name(name) in dcgm_fields.NAMES

    def refreshed(self, machine: Machine, samples: list[Sample], now_ms: int, tick: int) -> Readings:
        gpus, damaged = dcgm_page.by_uuid(samples)
        if gpus and self.is_of_another_node(gpus):
            yield OTHER_NODE
            return
        self._ratio_is_percent = dcgm_page.ratio_is_percent(samples, self._ratio_is_percent)
        self._names_jobs |= any(slurm_workloads(gpu.all_jobs()) for gpu in gpus.values())
        self._counters.begin_round(now_ms)
        cards = []
        for uuid, gpu in gpus.items():
            read = gpu.quantities(ratio_is_percent=self._ratio_is_percent)
            cards.append(card := self._card(uuid, gpu, read))
            yield from self._new_xid(machine, card, read.get("xid"), tick)
        self.store(cards, now_ms)
        if any(each.frozen for each in self.fresh(now_ms)):
            yield Unreadable("fresh activity: a busy GPU's values no longer change (restart dcgm-exporter)")
        yield Unparsable(damaged + sum(gpu.damaged for gpu in gpus.values()))

    def _card(self, uuid: str, gpu: dcgm_page.DcgmGpu, read: dict[str, int]) -> Card:
        card = dcgm_card.build(uuid, gpu, read)
        card.workloads = slurm_workloads(gpu.all_jobs()) if self._names_jobs else None
        levels = {column: read.get(column) for column in dcgm_fields.COUNTERS}
        levels["nvlink_errors"] = total(read, *dcgm_fields.BLACKWELL_ERRORS)
        if levels["nvlink_errors"] is None:
            levels["nvlink_errors"] = total(read, *dcgm_fields.NVLINK_ERRORS)
        card.counters = self._counters.increases(uuid, levels)
        card.counters |= {f"{column}_total": levels[column] for column in ("pcie_replays", "nvlink_errors")}
        return card

    def _new_xid(self, machine: Machine, card: Card, code: int | None, tick: int) -> Readings:
        """The gauge keeps its last code for ever, so the first one read may be from any earlier job, and is ignored."""
        uuid = card.info.gpu or ""
        earlier = self._xids.setdefault(uuid, code or 0)
        self._xids[uuid] = earlier if code is None else code
        if code and code != earlier and not self._kernel_log_is_read(machine):
            severity, layer, meaning, action = xid.describe(code)
            yield Event(
                source=self.name,
                event_id=f"{uuid}@{tick}",
                kind="xid",
                code=code,
                severity=severity,
                layer=layer,
                device=slot_of(card),
                gpu=uuid,
                count=1,
                meaning=meaning,
                action=action,
                message=f"dcgm-exporter's last Xid changed to {code}",
            )

    def _kernel_log_is_read(self, machine: Machine) -> bool:
        """The kernel's log is the better source: it has every Xid, with its true time."""
        options = self.findings.options.get("kernel_log")
        return bool(options and options.enabled) and readable.can_open(machine, kmsg.PATH)


SOURCE = Dcgm
