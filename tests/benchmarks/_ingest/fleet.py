"""A simulated fleet at work, and the batches that its agents send. No two nodes have the same values."""

from dataclasses import replace

import msgspec

from stallscope_collector import wire
from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.cluster import NODES_PER_RACK
from stallscope_correlator.simulation.plan import BEGAN
from tests.support import scenario
from tests.support.alerts import store_records

__all__ = ["batches", "bodies", "of_the_nodes", "plan", "store_records"]

SIZES = 32, 8, 8, 4, 4, 2, 2, 1, 1, 1, 1
"""Nodes in each job, over and over until the fleet is full."""
SHAPES = "language", "multimodal", "language", "vision"
BOOT = "0" * 32


def plan(nodes, seconds, began=BEGAN, faults=()):
    """Every GPU has a job. The fleet is filled up to whole racks. `faults` are tables as in a scenario's file."""
    jobs, left = [], -(-nodes // NODES_PER_RACK) * NODES_PER_RACK
    while left:
        size = min(SIZES[len(jobs) % len(SIZES)], left)
        job = {"shape": SHAPES[len(jobs) % len(SHAPES)], "nodes": size, "start_s": [-3000, -100], "local_data": True}
        jobs.append(job | ({"exchange": 0} if size == 1 else {}))
        left -= size
    cluster = {"rails": 4, "missing_share": 0, "clock_error_s": 0, "feed_rated_w": 60_000}
    tables = {"cluster": cluster, "job": jobs[0], "neighbours": jobs[1:], "fault": {}, "faults": list(faults)}
    family = msgspec.structs.replace(scenario.load_set("development")["healthy"], duration_s=seconds, **tables)
    return replace(scenario.draw(family, seed=1), began=began)


def batches(fleet, period_s=BATCH_S):
    """The end of each period, and one batch for each node."""
    for sequence, frames in enumerate(output.telemetry(fleet, period_s)):
        yield fleet.began + (sequence + 1) * period_s, of_the_nodes(fleet, output.batches(frames, BOOT, sequence))


def of_the_nodes(fleet, sent):
    """Nothing is polled out of band."""
    return [batch for batch in sent if batch.node != fleet.cluster.management_host]


def bodies(fleet):
    for end, some in batches(fleet):
        yield end, [wire.encode(batch) for batch in some]
