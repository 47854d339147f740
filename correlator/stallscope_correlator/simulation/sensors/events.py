"""The kernel's log, in the agent's own words. An agent resumes the log where it stopped, so no event goes missing."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from stallscope_collector.sources.kernel import xid
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Array
from stallscope_correlator.simulation.sensors.inventory import pci_address
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

XIDS = {"lost_gpu": 79, "uncorrectable": 48, "firmware_timeout": 119, "correctable": 92, "nvlinks_down": 74}
PAGE_FAULT, PAGE_FAULT_EVERY_S = 31, 3000
"""Notebooks crash now and then, which is nobody's fault but their authors'."""


def tables(seen: RowBuilder) -> Tables:
    begun = {code: (seen[knob] > 0) & (seen.previous(f"{knob} logged", seen[knob]) == 0) for knob, code in XIDS.items()}
    tinkering = (seen["computing"] > 0) & (seen.seating.gpu["kind"] == "interactive")
    begun[PAGE_FAULT] = tinkering & seen.rare(tinkering, PAGE_FAULT_EVERY_S)
    yield "event", pl.DataFrame([event for code, where in begun.items() for event in _xids(seen, code, where)])


def _xids(seen: RowBuilder, code: int, where: Array) -> Iterator[dict[str, object]]:
    for second, gpu in np.argwhere(where):
        node, address = seen.cluster.gpu_node[gpu], pci_address(gpu % GPUS_PER_NODE)
        time = int(seen.plan.began + seen.seconds[second] + np.rint(seen.plan.clock_errors_s[node]))
        verdict = xid.describe(code)
        yield verdict._asdict() | {
            "time": time,
            "node": seen.cluster.names["node"][node],
            "source": "kernel_log",
            "event_id": f"{time}/{gpu}/{code}",
            "age_ms": 500,
            "kind": "xid",
            "code": code,
            "device": address,
            "gpu": seen.cluster.names["gpu"][gpu],
            "count": 1,
            "message": f"NVRM: Xid (PCI:{address[:-2]}): {code}, {verdict.meaning}",
        }
