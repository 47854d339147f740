"""The `event` table: Xid errors from the kernel log. An agent resumes the log, so no event goes missing."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from stallscope_collector.sources.kernel import xid
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Array
from stallscope_correlator.simulation.sensors.inventory import pci_address
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

XIDS = {"lost_gpu": 79, "uncorrectable": 48, "firmware_timeout": 119, "correctable": 92, "nvlinks_down": 74}
PAGE_FAULT, PAGE_FAULT_EVERY_S = 31, 3000
"""Code in notebooks crashes now and then. That is no fault of the hardware."""


def tables(builder: RowBuilder) -> Tables:
    begun = {
        code: (builder[knob] > 0) & (builder.previous(f"{knob} logged", builder[knob]) == 0)
        for knob, code in XIDS.items()
    }
    notebook_busy = (builder["computing"] > 0) & (builder.placement.gpu["kind"] == "interactive")
    begun[PAGE_FAULT] = notebook_busy & builder.random_events(notebook_busy, PAGE_FAULT_EVERY_S)
    yield "event", pl.DataFrame([event for code, where in begun.items() for event in _xids(builder, code, where)])


def _xids(builder: RowBuilder, code: int, where: Array) -> Iterator[dict[str, object]]:
    for second, gpu in np.argwhere(where):
        node, address = builder.cluster.gpu_node[gpu], pci_address(gpu % GPUS_PER_NODE)
        time = int(builder.plan.began + builder.seconds[second] + np.rint(builder.plan.clock_errors_s[node]))
        description = xid.describe(code)
        yield description._asdict() | {
            "time": time,
            "node": builder.cluster.names["node"][node],
            "source": "kernel_log",
            "event_id": f"{time}/{gpu}/{code}",
            "age_ms": 500,
            "kind": "xid",
            "code": code,
            "device": address,
            "gpu": builder.cluster.names["gpu"][gpu],
            "count": 1,
            "message": f"NVRM: Xid (PCI:{address[:-2]}): {code}, {description.meaning}",
        }
