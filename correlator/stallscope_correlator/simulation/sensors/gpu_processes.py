"""The processes on each GPU: a job's ranks, and bystanders that hold a little memory and do no work."""

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Array
from stallscope_correlator.simulation.gpu_models import H200
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

BYSTANDER_MIB = 520
"""A CUDA context with nothing in it."""
BYSTANDER_CGROUP = "/user.slice/user-1042.slice/session-7.scope"


def tables(seen: RowBuilder) -> Tables:
    has_bystander = _has_bystander(seen)
    yield "gpu_holder", _ranks(seen, seen["held"] | ~has_bystander)
    if has_bystander.any():
        yield from _bystanders(seen, has_bystander)


def memory_used_mib(seen: RowBuilder) -> Array:
    return np.asarray(_rank_mib(seen) + BYSTANDER_MIB * _has_bystander(seen))


def _rank_mib(seen: RowBuilder) -> Array:
    full_mib = seen.seating.job["memory_mib"] * seen.cluster.gpu_specification.memory_mib / H200.memory_mib
    return np.asarray((seen["started"] ** 3 * full_mib)[:, seen.seating.gpu_job] * seen["held"])


def _has_bystander(seen: RowBuilder) -> Array:
    seating = seen.seating
    return np.asarray(seen["running"][:, seating.gpu_job] & (seating.gpu_rank < seating.gpu["bystander_gpus"]))


def _ranks(seen: RowBuilder, where: Array) -> pl.DataFrame:
    """A free GPU has one row without a process. A lost GPU is still held by its last process."""
    workloads, picks = seen.workloads
    picks = np.where(seen["held"], picks[:, seen.seating.gpu_job], len(workloads))
    free = np.where(seen["held"], 0, np.nan)
    rank = np.arange(len(seen.cluster.gpu_node)) % GPUS_PER_NODE
    return seen.rows(
        seen.cluster.gpu_node,
        1,
        where,
        gpu=seen.cluster.names["gpu"],
        pid=free + 4000 + rank + (100 * (seen["generation"] % 1000))[:, seen.seating.gpu_job],
        cgroup=([*(f"{each}/step_0/user/task_0" for each in workloads), None], picks),
        workload=([*workloads, None], picks),
        memory_used_mib=np.where(seen["lost_gpu"], np.nan, free + _rank_mib(seen)),
    )


def _bystanders(seen: RowBuilder, where: Array) -> Tables:
    """Each node has at most one. It belongs to no job, so the agent names it by its process id."""
    cluster = seen.cluster
    pids = 200_000 + 2048 * cluster.site + seen.nodes
    workloads = [f"pid:{pid}" for pid in pids]
    yield (
        "gpu_holder",
        seen.rows(
            cluster.gpu_node,
            1,
            where,
            gpu=cluster.names["gpu"],
            pid=pids[cluster.gpu_node],
            cgroup=BYSTANDER_CGROUP,
            workload=(workloads, cluster.gpu_node),
            memory_used_mib=BYSTANDER_MIB,
        ),
    )
    on_node = seen.added(where, cluster.gpu_node, cluster.nodes) > 0
    unused = "cpu_ms", "busiest_main_thread_ms", "read_call_kib", "write_call_kib", "blocked", "waiting_for_storage"
    sleeping = dict.fromkeys(unused, 0)
    yield "tasks", seen.rows(seen.nodes, 1, on_node, workload=workloads, interval_ms=1000, processes=1, **sleeping)
