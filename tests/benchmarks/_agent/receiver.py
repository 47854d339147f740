"""Stands where the correlator would, and checks that the agent did all of its work."""

import time
from array import array
from collections import defaultdict

from aiohttp import web

from stallscope_collector import wire
from tests.benchmarks._agent.node import PROCESSES
from tests.benchmarks._agent.proc_files import DRIVES, EXPORTS, GPUS, INTERFACES, LUSTRE_TARGETS

# Table: its rows in each second, and a column that is above 0 only if the device was really read.
EACH_SECOND = {
    "gpu": (GPUS, "sm_active_permille"),
    "gpu_holder": (GPUS, "pid"),
    "rdma_port": (len(INTERFACES), "tx_kib"),
    "nic": (len(INTERFACES) + 1, "rx_kib"),
    "disk": (DRIVES + 2, "read_kib"),
    "mount": (len(EXPORTS) + 1, "operations"),
    "mount_target": (len(LUSTRE_TARGETS), "wait_ms"),
    "host": (1, "cpu_user_ms"),
    "tcp": (1, "interval_ms"),
    "cgroup": (1, "cpu_ms"),
    "tasks": (1, "read_call_kib"),
}
SHARED_EACH_SECOND = {table: EACH_SECOND[table] for table in ("rdma_port", "nic", "disk", "host", "tcp")}
SHARED_EACH_SECOND["mount"] = len(EXPORTS), "operations"  # Without Lustre.
NOW_AND_THEN = {
    *("gpu_info", "gpu_counters", "gpu_fabric", "pci_device", "platform"),
    *("nvme", "mount_space", "tcp_latency", "progress"),
}


class Receiver:
    def __init__(self):
        self._rows = defaultdict(list)

    async def handle(self, request):
        if body := await request.read():
            for table, block in wire.decode(body).tables.items():
                cells = iter(array("q", block.cells))
                for n, tick in enumerate(block.times):
                    labels = {name: values[n] for name, values in block.labels.items()}
                    self._rows[table].append({"tick": tick, **labels, **{name: next(cells) for name in block.measures}})
        return web.json_response({"received": time.time(), "replied": time.time()})

    def statuses(self):
        return {row["source"]: row["status"] for row in self._rows["source_health"]}

    def missing_rows(self, ticks, tables):
        for table, (each_second, column) in tables.items():
            good = sum(row["tick"] in ticks and row[column] > 0 for row in self._rows[table])
            if good != each_second * len(ticks):
                yield f"{table} has {good} good rows of {each_second * len(ticks)}"

    def shortfalls(self, ticks):
        yield from self.missing_rows(ticks, EACH_SECOND)
        if any(row["processes"] != PROCESSES for row in self._rows["tasks"] if row["tick"] in ticks):
            yield f"not all {PROCESSES} processes were read"
        yield from (f"{table} has no rows" for table in sorted(NOW_AND_THEN) if not self._rows[table])
        yield from (f"{source} is failing" for source, status in self.statuses().items() if status == "failing")
