"""Simulated fleets, and the batches that their agents send. No two nodes have the same values."""

from dataclasses import replace
from itertools import cycle, islice

import msgspec

from stallscope_collector import wire
from stallscope_collector.batcher import BATCH_S
from stallscope_correlator.simulation import output
from stallscope_correlator.simulation.cluster import NODES_PER_RACK
from stallscope_correlator.simulation.plan import BEGAN
from tests.support import scenario
from tests.support.alerts import store_records

__all__ = ["batches", "bodies", "busy", "of_the_nodes", "one_gpu_jobs", "plan", "store_records"]

BOOT = "0" * 32
CLUSTER = {"rails": 4, "missing_share": 0, "clock_error_s": 0, "feed_rated_w": 60_000}
STEADY_SIZES, LARGE_SIZES = (32, 8, 8, 4, 4, 2, 2, 1, 1, 1, 1), (4, 16, 2, 128, 8, 32, 2, 4, 8, 64)
"""Nodes in each job, over and over until the fleet is full."""
STEADY_SHAPES = "language", "multimodal", "language", "vision"
LARGE_SHAPES = "language", "multimodal", "pipelined", "language", "experts", "reinforcement"
SHARED_NODES = (8,), (4, 4), (4, 2, 1, 1), (2, 2, 2, 2), (2, 2, 1, 1, 1, 1), (1,) * 8
"""GPUs in each small job of a node."""
SMALL_JOB = {
    "shape": {"any": ["vision", "language", "fine_tuning", "hpc", "underused", "server", "notebook"]},
    "start_s": [-2000, -1000],
    "lifetime_s": [120, 900],
    "vacant_s": [5, 30],
}
FAULTS = (
    {"knob": "brake", "on": "node", "strength": 0.6},
    {"knob": "link_errors", "on": "port", "strength": 0.8},
    {"knob": "stuck", "on": "gpu"},
    {"knob": "cpu_rivals", "on": "node", "strength": 6},
)
FAULT_EVERY_S, FAULT_S = 90, 100
"""Each begins before the last has ended."""


def busy(nodes, seconds, began=BEGAN):
    """Half of the nodes run small jobs that last minutes. One of the large jobs on the others always has a fault."""
    nodes = _whole_racks(nodes)
    large = _large_jobs(nodes // 2, LARGE_SIZES, LARGE_SHAPES)
    small = [SMALL_JOB | {"gpus_per_node": gpus} for node in islice(cycle(SHARED_NODES), nodes // 2) for gpus in node]
    timing = {"on_s": FAULT_S, "off_s": len(FAULTS) * FAULT_EVERY_S - FAULT_S}
    faults = [
        fault | timing | {"job": index % len(large), "start_s": 60 + index * FAULT_EVERY_S}
        for index, fault in enumerate(FAULTS)
    ]
    return _draw(large + small, faults, seconds, began)


def one_gpu_jobs(jobs, seconds, began, fault_s):
    """They all read from one mount, which slows at `fault_s`. The rest of the last rack is free."""
    job = {"shape": "vision", "gpus_per_node": 1, "start_s": -1000, "local_data": False, "mount": 0}
    job |= {"checkpoint_every_s": 1e9, "phase_every_s": 1e9}
    fault = {"knob": "slow_mount", "on": "mount", "strength": 20, "start_s": fault_s}
    never_starts = {"shape": "vision", "start_s": 1e9, "local_data": True}
    return _draw([job] * jobs, [fault], seconds, began, filler=never_starts)


def plan(nodes, seconds, began=BEGAN, faults=()):
    """A steady fleet: every GPU has a job that never ends. `faults` are tables as in a scenario's file."""
    jobs = _large_jobs(_whole_racks(nodes), STEADY_SIZES, STEADY_SHAPES)
    return _draw([job | {"local_data": True} for job in jobs], list(faults), seconds, began)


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


def _whole_racks(nodes):
    return -(-nodes // NODES_PER_RACK) * NODES_PER_RACK


def _large_jobs(nodes, sizes, shapes):
    jobs = []
    for size, shape in zip(cycle(sizes), cycle(shapes)):
        if nodes <= 0:
            break
        jobs.append({"shape": shape, "nodes": min(size, nodes), "start_s": [-3000, -100]})
        nodes -= size
    return jobs


def _draw(jobs, faults, seconds, began, **more):
    tables = {"cluster": CLUSTER, "job": jobs[0], "neighbours": jobs[1:], "fault": {}, "faults": faults} | more
    family = msgspec.structs.replace(scenario.load_set("development")["healthy"], duration_s=seconds, **tables)
    return replace(scenario.draw(family, seed=1), began=began)
