"""The job, node and topology records of a simulated run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stallscope_correlator.common.records import Record
from stallscope_correlator.common.records.clusters import SIMULATED, NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.common.records.wiring import PartKind, SharedPart, Wiring
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, LINE_MBIT_PER_S, UPLINKS_PER_LEAF
from stallscope_correlator.simulation.plan import Plan

CLUSTER = SIMULATED
TEAMS = "language", "speech", "vision", "platform"


def records(plan: Plan, until_s: int) -> Iterator[Record]:
    """All records as of that second. None starts before the plan does."""
    for node in plan.cluster.names["node"]:
        yield NodeState(
            cluster=CLUSTER,
            node=node,
            state="available",
            gpus=GPUS_PER_NODE,
            gpu_model=plan.cluster.gpu_specification.name,
            start_time=plan.began,
        )
    yield from topology(plan)
    yield from job_records(plan, until_s)


def job_records(plan: Plan, until_s: int, since_s: int | None = None) -> Iterator[Record]:
    """The jobs and their grants as of `until_s`. With `since_s`, only those that have started or ended since then."""
    for job, (shape, job_period_s) in enumerate(zip(plan.placement.shapes, plan.placement.job_period_s, strict=True)):
        for generation, start_s in enumerate(range(int(np.ceil(shape.start_s)), until_s, int(job_period_s))):
            end_s = start_s + np.ceil(shape.lifetime_s)
            if end_s > 0 and (since_s is None or start_s >= since_s or since_s < end_s <= until_s):
                yield from _attempt(plan, job, generation, start_s, until_s)


def topology(plan: Plan) -> Iterator[Record]:
    yield from _wiring(plan)
    yield from _parts(plan)


def _attempt(plan: Plan, job: int, generation: int, start_s: int, until_s: int) -> Iterator[Record]:
    shape, gpus = plan.placement.shapes[job], np.flatnonzero(plan.placement.gpu_job == job)
    start, end_s = plan.began + start_s, start_s + int(np.ceil(shape.lifetime_s))
    ended = end_s <= until_s
    key: dict[str, Any] = {
        "cluster": CLUSTER,
        "job": str(plan.placement.ids(np.array(generation))[job]),
        "attempt": start,
    }
    key |= {"start_time": max(start, plan.began), "end_time": plan.began + end_s if ended else None}
    yield Job(
        **key,
        state="completed" if ended else "running",
        name=shape.name,
        kind=shape.kind,
        owner=f"user{job % 7 + 1}",
        team=TEAMS[job % len(TEAMS)],
        partition="gpu",
        exit_code=0 if ended else None,
        submit_time=start,
        seen_time=plan.began + min(until_s, end_s),
        gpus=len(gpus),
        gpu_model=plan.cluster.gpu_specification.name,
        node_count=shape.nodes,
    )
    for node in np.unique(gpus // GPUS_PER_NODE):
        indexes = (gpus[gpus // GPUS_PER_NODE == node] % GPUS_PER_NODE).tolist()
        yield Grant(**key, node=plan.cluster.names["node"][node], gpus=len(indexes), gpu_indexes=indexes)


def _wiring(plan: Plan) -> Iterator[Wiring]:
    cluster, names = plan.cluster, plan.cluster.names

    def wire(node: int, kind: PartKind, part: int, via: str | None = None) -> Wiring:
        return Wiring(node=names["node"][node], kind=kind, part=names[kind][part], via=via, start_time=plan.began)

    for node, rail, leaf in zip(cluster.port_node, cluster.port_rail, cluster.port_leaf, strict=True):
        yield wire(node, "leaf", leaf, f"mlx5_{rail}")
        if cluster.rail_optimised:
            yield wire(node, "rail", rail, f"mlx5_{rail}")
    for node, rack in enumerate(cluster.node_rack):
        yield from (wire(node, "spine", spine) for spine in range(UPLINKS_PER_LEAF))
        yield from (wire(node, "rack", rack), wire(node, "feed", 2 * rack, "A"), wire(node, "feed", 2 * rack + 1, "B"))
        yield Wiring(node=names["node"][node], kind="bmc", part=f"{names['node'][node]}-bmc", start_time=plan.began)
        if cluster.liquid_cooled:
            yield wire(node, "cooling_loop", cluster.node_loop[node])


def _parts(plan: Plan) -> Iterator[SharedPart]:
    cluster, names, line_gbit = plan.cluster, plan.cluster.names, LINE_MBIT_PER_S / 1000
    for leaf, ports in zip(names["leaf"], np.bincount(cluster.port_leaf), strict=True):
        yield SharedPart(
            kind="leaf",
            part=leaf,
            parents=names["spine"],
            downlink_gbit=float(ports * line_gbit),
            uplink_gbit=UPLINKS_PER_LEAF * cluster.uplink_lines * line_gbit,
            uplink_ports=[name.partition("/")[2] for name in names["uplink"][:UPLINKS_PER_LEAF]],
            uplink_switches=names["spine"],
            start_time=plan.began,
        )
    for index, feed in enumerate(names["feed"]):
        yield SharedPart(
            kind="feed",
            part=feed,
            parents=[names["rack"][index // 2]],
            rated_w=cluster.feed_rated_w,
            start_time=plan.began,
        )
