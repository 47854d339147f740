"""What the scheduler says at a given second. It knows nothing of what is to come."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from stallscope_correlator.app.demo.cluster_file import DemoCluster
from stallscope_correlator.app.demo.schedule import ScheduledJob
from stallscope_correlator.common.records import Record
from stallscope_correlator.common.records.clusters import ClusterState, NodeState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE
from stallscope_correlator.simulation.records import CLUSTER
from stallscope_correlator.simulation.sensors.inventory import MODEL
from stallscope_correlator.store.records import as_frame

EXIT_CODES = {"completed": 0, "failed": 1}


def known(world: DemoCluster, now_s: int) -> Iterator[Record]:
    world.schedule.extend(now_s)
    yield ClusterState(
        cluster=CLUSTER, scheduler="simulator", status="ok", start_time=world.began, seen_time=world.began + now_s
    )
    yield from _nodes(world, now_s)
    for slot, turns in enumerate(world.schedule.turns):
        for turn in turns:
            if turn.submit_s <= now_s:
                yield from _attempt(world, slot, turn, now_s)


def by_kind(records: Iterable[Record]) -> dict[type[Record], pl.DataFrame]:
    grouped = defaultdict(list)
    for record in records:
        grouped[type(record)].append(record)
    return {kind: as_frame(kind, some) for kind, some in grouped.items()}


def identity(world: DemoCluster, slot: int, turn: ScheduledJob) -> dict[str, Any]:
    job = world.schedule.ids(np.array(turn.generation))[slot]
    return {"cluster": CLUSTER, "job": str(job), "attempt": world.began + turn.submit_s}


def _nodes(world: DemoCluster, now_s: int) -> Iterator[NodeState]:
    for node, spells in zip(world.script.cluster.names["node"], world.schedule.spells, strict=True):
        for spell in spells:
            if spell.start_s <= now_s:
                yield NodeState(
                    cluster=CLUSTER,
                    node=node,
                    state="drained" if spell.reason else "available",
                    reason=spell.reason,
                    gpus=GPUS_PER_NODE,
                    gpu_model=MODEL,
                    partitions=["gpu"],
                    **_span(world, spell.start_s, spell.end_s, now_s),
                )


def _attempt(world: DemoCluster, index: int, turn: ScheduledJob, now_s: int) -> Iterator[Record]:
    slot, key = (
        world.schedule.slots[index],
        identity(world, index, turn) | _span(world, turn.start_s, turn.end_s, now_s),
    )
    state = turn.ending if key["end_time"] else "running" if key["start_time"] else "pending"
    yield Job(
        **key,
        state=state,
        name=slot.shape.name,
        kind=slot.shape.kind,
        owner=turn.owner,
        team=slot.team,
        partition="gpu",
        reason="Resources" if state == "pending" else "",
        exit_code=EXIT_CODES.get(state),
        submit_time=world.began + turn.submit_s,
        seen_time=world.began + min(now_s, turn.end_s),
        gpus=len(slot.nodes) * slot.shape.gpus_per_node,
        gpu_model=MODEL,
        node_count=len(slot.nodes),
    )
    for node in slot.nodes if key["start_time"] else ():
        indexes = np.flatnonzero(world.schedule.gpu_job.reshape(-1, GPUS_PER_NODE)[node] == index).tolist()
        yield Grant(**key, node=world.script.cluster.names["node"][node], gpus=len(indexes), gpu_indexes=indexes)


def _span(world: DemoCluster, start_s: float, end_s: float, now_s: int) -> dict[str, Any]:
    times = {"start_time": start_s, "end_time": end_s}
    return {name: world.began + int(second) if second <= now_s else None for name, second in times.items()}
