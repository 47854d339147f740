"""Makes the simulated scheduler's records of jobs and nodes, as they stand at a given second."""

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


def scheduler_records(demo: DemoCluster, now_s: int) -> Iterator[Record]:
    demo.schedule.extend(now_s)
    yield ClusterState(
        cluster=CLUSTER, scheduler="simulator", status="ok", start_time=demo.began, seen_time=demo.began + now_s
    )
    yield from _nodes(demo, now_s)
    for slot, slot_jobs in enumerate(demo.schedule.slot_jobs):
        for scheduled in slot_jobs:
            if scheduled.submit_s <= now_s:
                yield from _attempt(demo, slot, scheduled, now_s)


def by_kind(records: Iterable[Record]) -> dict[type[Record], pl.DataFrame]:
    grouped = defaultdict(list)
    for record in records:
        grouped[type(record)].append(record)
    return {kind: as_frame(kind, some) for kind, some in grouped.items()}


def identity(demo: DemoCluster, slot: int, scheduled: ScheduledJob) -> dict[str, Any]:
    job = demo.schedule.ids(np.array(scheduled.generation))[slot]
    return {"cluster": CLUSTER, "job": str(job), "attempt": demo.began + scheduled.submit_s}


def _nodes(demo: DemoCluster, now_s: int) -> Iterator[NodeState]:
    for node, node_periods in zip(demo.script.cluster.names["node"], demo.schedule.node_periods, strict=True):
        for period in node_periods:
            if period.start_s <= now_s:
                yield NodeState(
                    cluster=CLUSTER,
                    node=node,
                    state="drained" if period.reason else "available",
                    reason=period.reason,
                    gpus=GPUS_PER_NODE,
                    gpu_model=MODEL,
                    partitions=["gpu"],
                    **_span(demo, period.start_s, period.end_s, now_s),
                )


def _attempt(demo: DemoCluster, index: int, scheduled: ScheduledJob, now_s: int) -> Iterator[Record]:
    slot, key = (
        demo.schedule.slots[index],
        identity(demo, index, scheduled) | _span(demo, scheduled.start_s, scheduled.end_s, now_s),
    )
    state = scheduled.ending if key["end_time"] else "running" if key["start_time"] else "pending"
    yield Job(
        **key,
        state=state,
        name=slot.shape.name,
        kind=slot.shape.kind,
        owner=scheduled.owner,
        team=slot.team,
        partition="gpu",
        reason="Resources" if state == "pending" else "",
        exit_code=EXIT_CODES.get(state),
        submit_time=demo.began + scheduled.submit_s,
        seen_time=demo.began + min(now_s, scheduled.end_s),
        gpus=len(slot.nodes) * slot.shape.gpus_per_node,
        gpu_model=MODEL,
        node_count=len(slot.nodes),
    )
    for node in slot.nodes if key["start_time"] else ():
        indexes = np.flatnonzero(demo.schedule.gpu_job.reshape(-1, GPUS_PER_NODE)[node] == index).tolist()
        yield Grant(**key, node=demo.script.cluster.names["node"][node], gpus=len(indexes), gpu_indexes=indexes)


def _span(demo: DemoCluster, start_s: float, end_s: float, now_s: int) -> dict[str, Any]:
    times = {"start_time": start_s, "end_time": end_s}
    return {name: demo.began + int(second) if second <= now_s else None for name, second in times.items()}
