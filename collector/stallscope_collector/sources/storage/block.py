"""Traffic, latency and queueing of each block device."""

import re

from stallscope_collector.machine import Machine
from stallscope_collector.sources import Readings, SharedState, Source
from stallscope_collector.sources.counters import Counters
from stallscope_collector.sources.values import divided, integers
from stallscope_collector.tables.storage import Disk

FIELDS = (
    *("reads", "reads_merged", "read_sectors", "read_ms"),
    *("writes", "writes_merged", "written_sectors", "write_ms"),
    *("in_flight", "busy_ms", "queue_ms"),
)
TIMES = ("read_ms", "write_ms", "busy_ms", "queue_ms")
SECTORS_PER_KIB = 2
# Partitions and the paths of a multipath NVMe drive repeat their disk's counts. RAM disks are not storage.
LEFT_OUT = re.compile(r"(sd|vd|xvd|hd)[a-z]+\d+|.*\dp\d+|nvme\d+c\d+n\d+|z?ram\d+")
# A node may have dozens of loop devices that were never used. Their lines hold only zeros, and are not parsed.
USED_DEVICE = re.compile(r"^ *\S+ +\S+ +(\S+) ([0 ]*+.+)", re.MULTILINE)
STACKED = ("dm-", "md")


class BlockDevices(Source):
    name = "block"

    def __init__(self, findings: SharedState) -> None:
        super().__init__(findings)
        self._counters = Counters(wrapping=TIMES)

    def sample(self, machine: Machine, tick: int) -> Readings:
        used = USED_DEVICE.findall(machine.read("/proc/diskstats"))
        self._counters.begin_round(machine.monotonic_ms())
        for name, numbers in used:
            if LEFT_OUT.fullmatch(name) or not any((counts := integers(FIELDS, numbers.split())).values()):
                continue
            levels = {column: counts.get(column) for column in ("reads", "writes", *TIMES)} | {
                "read_kib": divided(counts.get("read_sectors"), SECTORS_PER_KIB),
                "written_kib": divided(counts.get("written_sectors"), SECTORS_PER_KIB),
            }
            yield Disk(
                device=name,
                stacked=int(name.startswith(STACKED)),
                in_flight=counts.get("in_flight"),
                **self._counters.increases(name, levels),
            )


SOURCE = BlockDevices
