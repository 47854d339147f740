"""The `gpu_holder` table: each job's ranks, and bystanders, which hold a little memory and do no work."""

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Array
from stallscope_correlator.simulation.gpu_models import H200
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

BYSTANDER_MIB = 520
"""A CUDA context with nothing in it."""
BYSTANDER_CGROUP = "/user.slice/user-1042.slice/session-7.scope"


def tables(builder: RowBuilder) -> Tables:
    has_bystander = _has_bystander(builder)
    yield "gpu_holder", _ranks(builder, builder["has_process"] | ~has_bystander)
    if has_bystander.any():
        yield from _bystanders(builder, has_bystander)


def memory_used_mib(builder: RowBuilder) -> Array:
    return np.asarray(_rank_mib(builder) + BYSTANDER_MIB * _has_bystander(builder))


def _rank_mib(builder: RowBuilder) -> Array:
    full_mib = builder.placement.job["memory_mib"] * builder.cluster.gpu_specification.memory_mib / H200.memory_mib
    return np.asarray((builder["started"] ** 3 * full_mib)[:, builder.placement.gpu_job] * builder["has_process"])


def _has_bystander(builder: RowBuilder) -> Array:
    placement = builder.placement
    return np.asarray(builder["running"][:, placement.gpu_job] & (placement.gpu_rank < placement.gpu["bystander_gpus"]))


def _ranks(builder: RowBuilder, where: Array) -> pl.DataFrame:
    """A free GPU has one row without a process. A lost GPU is still held by its last process."""
    workloads, picks = builder.workloads
    picks = np.where(builder["has_process"], picks[:, builder.placement.gpu_job], len(workloads))
    free = np.where(builder["has_process"], 0, np.nan)
    rank = np.arange(len(builder.cluster.gpu_node)) % GPUS_PER_NODE
    return builder.rows(
        builder.cluster.gpu_node,
        1,
        where,
        gpu=builder.cluster.names["gpu"],
        pid=free + 4000 + rank + (100 * (builder["generation"] % 1000))[:, builder.placement.gpu_job],
        cgroup=([*(f"{each}/step_0/user/task_0" for each in workloads), None], picks),
        workload=([*workloads, None], picks),
        memory_used_mib=np.where(builder["lost_gpu"], np.nan, free + _rank_mib(builder)),
    )


def _bystanders(builder: RowBuilder, where: Array) -> Tables:
    """Each node has at most one. It belongs to no job, so the agent names it by its process id."""
    cluster = builder.cluster
    pids = 200_000 + 2048 * cluster.site + builder.nodes
    workloads = [f"pid:{pid}" for pid in pids]
    yield (
        "gpu_holder",
        builder.rows(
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
    on_node = builder.sum_by(where, cluster.gpu_node, cluster.nodes) > 0
    unused = "cpu_ms", "busiest_main_thread_ms", "read_call_kib", "write_call_kib", "blocked", "waiting_for_storage"
    sleeping = dict.fromkeys(unused, 0)
    yield (
        "tasks",
        builder.rows(builder.nodes, 1, on_node, workload=workloads, interval_ms=1000, processes=1, **sleeping),
    )
