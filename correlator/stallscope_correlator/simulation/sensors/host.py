"""The `host`, `cgroup` and `tasks` tables. Other load on a node shows in `host`, and slows no job."""

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.sensors.process_activity import BURST, WORKERS_PER_GPU, ProcessActivity
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

CPUS, MEMORY_MIB, MIB_PER_GPU = 112, 2_060_000, 90_000
WAIT_CHANNELS = None, "folio_wait_bit_common", "rpc_wait_bit_killable", "shrink_node"


def tables(builder: RowBuilder) -> Tables:
    processes, placement = ProcessActivity(builder), builder.placement
    share, quota = builder["cpu_share"], builder["cpu_quota"][:, placement.allocation_gpu]
    wants_cpu = np.minimum(np.maximum(processes.worker_cpu / share, processes.rank_cpu), 1)
    ranks_cpu = (
        (processes.rank_cpu + 0.6 * processes.rank_waiting * placement.allocation["spins"])
        * share
        * placement.allocation_gpus
    )
    io = np.maximum(
        0.85 * processes.worker_io + 0.07 * processes.starting, 0.95 * processes.syncing + 0.3 * processes.bursting
    )
    times = {
        "cpu_ms": ranks_cpu + processes.worker_cpu * processes.workers,
        # The kernel counts time held back by a quota as pressure too.
        "cpu_pressure_ms": wants_cpu * (1 - share) + 0.001 * processes.worker_cpu,
        "io_pressure_ms": io,
        "memory_pressure_ms": 0.85 * processes.worker_reclaim,
    }
    ms = {name: 1000 * builder.noisy(values, 0.04) * processes.running for name, values in times.items()}
    ms |= {name: np.minimum(values, 1000) for name, values in ms.items() if name != "cpu_ms"}
    yield "tasks", _tasks(builder, processes, ms)
    yield "host", _host(builder, processes, ms)
    local = placement.allocation["local_data"]
    yield (
        "cgroup",
        builder.rows(
            placement.allocation_node,
            1,
            processes.running,
            workload=workload(builder),
            interval_ms=1000,
            **ms,
            cpu_throttled_ms=1000 * wants_cpu * quota,
            memory_used_mib=MIB_PER_GPU * placement.allocation_gpus * builder["started"][:, placement.allocation_job],
            disk_read_kib=processes.read_kib * local,
            disk_written_kib=0,
        ),
    )


def workload(builder: RowBuilder) -> tuple[list[str], Array]:
    names, picks = builder.workloads
    return names, picks[:, builder.placement.allocation_job]


def _tasks(builder: RowBuilder, processes: ProcessActivity, ms: dict[str, Array]) -> pl.DataFrame:
    placement = builder.placement
    reading = builder.random.binomial(processes.workers, np.clip(processes.worker_io, 0, 1))
    reclaiming = builder.random.binomial(processes.workers - reading, np.clip(processes.worker_reclaim, 0, 1))
    in_storage = reading + processes.writers * processes.syncing
    between_batches = (
        np.maximum(1 - processes.rank_busy - processes.on_host, 0)
        * ~processes.starting
        * (processes.writers == 0)
        * placement.allocation["synchronous"]
    )
    asleep = np.where(builder["asleep"][:, placement.allocation_gpu] > 0, 0, between_batches)
    hung = builder["hung_mount"][:, placement.allocation["mount"]] > 0
    written_kib = processes.written_kib * processes.bursting / BURST
    read_kib = builder.noisy(processes.read_kib, 0.03)
    return builder.rows(
        placement.allocation_node,
        1,
        processes.running,
        workload=workload(builder),
        interval_ms=1000,
        processes=placement.allocation_gpus + processes.workers - (1 + WORKERS_PER_GPU) * processes.exited,
        cpu_ms=ms["cpu_ms"],
        helper_cpu_ms=np.minimum(1000 * processes.worker_cpu * processes.workers, ms["cpu_ms"]),
        busiest_helper_ms=np.minimum(builder.noisy(1050 * processes.worker_cpu, 0.03), 1020),
        busiest_main_thread_ms=np.minimum(
            builder.noisy(
                1000 * np.maximum(processes.rank_cpu, processes.rank_waiting > 0.5 + ~placement.allocation["spins"]),
                0.01,
            )
            * builder["cpu_share"],
            1000,
        ),
        longest_runqueue_ms=ms["cpu_pressure_ms"],
        major_faults=6 * ms["memory_pressure_ms"],
        read_call_kib=read_kib,
        write_call_kib=written_kib + 3 * builder["loaded"] * placement.allocation_gpus,
        storage_read_kib=read_kib + 24 * ms["memory_pressure_ms"],
        storage_written_kib=written_kib,
        blocked=in_storage + reclaiming,
        waiting_for_storage=in_storage,
        waiting_for_memory=reclaiming,
        waiting_for_peer=builder.random.binomial(placement.allocation_gpus, asleep * (processes.exited == 0)),
        wait_channel=(WAIT_CHANNELS, np.where(reclaiming > in_storage, 3, (in_storage > 0) * (1 + hung))),
    )


def _host(builder: RowBuilder, processes: ProcessActivity, ms: dict[str, Array]) -> pl.DataFrame:
    def on_node(by_allocation: Array) -> Array:
        return builder.sum_by(by_allocation, builder.placement.allocation_node, builder.cluster.nodes)

    other_load, rivals = builder["other_load"], builder["cpu_rivals"]
    others_ms = 1000 * CPUS * (0.3 * other_load + 1.2 * rivals / (1 + rivals))
    busy_ms = np.minimum(on_node(ms["cpu_ms"]) + builder.noisy(300 + others_ms, 0.03), 1000 * CPUS)
    used_mib = (
        on_node(processes.running * MIB_PER_GPU * builder.placement.allocation_gpus) + 40_000 + 300_000 * other_load
    )
    memory_ms = np.minimum(on_node(ms["memory_pressure_ms"]), 1000)
    iowait_ms = 1000 * (
        on_node(processes.worker_io * processes.workers + processes.writers * processes.syncing) + 2 * other_load
    )
    return builder.rows(
        builder.nodes,
        interval_ms=1000,
        cpus=CPUS,
        cpu_user_ms=0.85 * busy_ms,
        cpu_system_ms=0.15 * busy_ms,
        cpu_iowait_ms=np.minimum(iowait_ms, 1000 * CPUS - busy_ms),
        cpu_steal_ms=0,
        memory_total_mib=MEMORY_MIB,
        memory_available_mib=(MEMORY_MIB - used_mib) / (1 + 150 * builder["reclaim"]),
        memory_dirty_mib=2
        + on_node(processes.written_kib * builder["unsaved_s"][:, builder.placement.allocation_job]) / 1024,
        swap_in_pages=0,
        major_faults=6 * memory_ms,
        oom_kills=0,
        cpu_pressure_ms=np.minimum(
            on_node(ms["cpu_pressure_ms"]) + 20 * other_load + 1000 * rivals / (1 + rivals), 1000
        ),
        io_pressure_ms=np.minimum(on_node(ms["io_pressure_ms"]) + builder.noisy(400 * other_load, 0.1), 1000),
        memory_pressure_ms=memory_ms,
    )
