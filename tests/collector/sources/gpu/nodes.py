"""Constructed nodes with GPUs, seen through the GPU sources."""

from stallscope_collector import plugins
from stallscope_collector.source_runner import SourceRunners
from stallscope_collector.sources.host.holders import Holders
from tests.collector.nodes import Node

SOURCES = (*plugins.collect("stallscope_collector.sources.gpu", "SOURCE"), Holders)
DCGM_URL, AMD_URL = "http://127.0.0.1:9400/metrics", "http://127.0.0.1:5000/metrics"
NVIDIA_DRIVER = {"/proc/driver/nvidia/version": "NVRM version: 580.1\n"}
EACH_SECOND = {"period_s": 1}


class GpuNode(Node):
    def __init__(self, *more_sources, bookmarks=None, **options):
        super().__init__(*SOURCES)
        options = {"dcgm": EACH_SECOND, "amd_exporter": EACH_SECOND} | options
        self._probes = SourceRunners((*SOURCES, *more_sources), options, bookmarks)

    def dcgm(self, page, files=(), answers=(), **inputs):
        return self.tick(NVIDIA_DRIVER | dict(files), answers={"pages": {DCGM_URL: page}} | dict(answers), **inputs)

    def dropped(self, source):
        return sum(row["dropped_values"] for row in self.table("source_health") if row["source"] == source)

    def events(self, kind):
        return [event for event in self.table("event") if event["kind"] == kind]

    def surprises(self):
        return [detail for detail in self.column("source_health", "detail") if "unexpected" in (detail or "")]


def lines(prefix, labels, values):
    written = ",".join(f'{name}="{text}"' for name, text in labels.items())
    return "".join(f"{prefix}{name}{{{written}}} {value}\n" for name, value in values.items())


def dcgm_page(labels=(), **values):
    return lines("DCGM_FI_", {"gpu": 0, "UUID": "GPU-a"} | dict(labels), values)


def amd_card(number=1, slot="0000:0c:00.0", unique_id="a1", serial="S1", files=()):
    own = {"uevent": f"DRIVER=amdgpu\nPCI_SLOT_NAME={slot}", "unique_id": unique_id, "serial_number": serial}
    return {f"/sys/class/drm/card{number}/device/{name}": f"{text}\n" for name, text in (own | dict(files)).items()}


def printed(**outputs):
    """What amd-smi prints for each subcommand."""
    return {"commands": {f"amd-smi {name} --json": {"stdout": text} for name, text in outputs.items()}}
