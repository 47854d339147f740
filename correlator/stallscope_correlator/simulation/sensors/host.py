"""Processes, cgroups and the host. Bystanders are other work on a node, which shows on the host and harms no job."""

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.sensors.process_activity import BURST, WORKERS_PER_GPU, ProcessActivity
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

CPUS, MEMORY_MIB, MIB_PER_GPU = 112, 2_060_000, 90_000
WAIT_CHANNELS = None, "folio_wait_bit_common", "rpc_wait_bit_killable", "shrink_node"


def tables(seen: RowBuilder) -> Tables:
    effort, seating = ProcessActivity(seen), seen.seating
    share, quota = seen["cpu_share"], seen["cpu_quota"][:, seating.seat_gpu]
    wants_cpu = np.minimum(np.maximum(effort.worker_cpu / share, effort.rank_cpu), 1)
    ranks_cpu = (effort.rank_cpu + 0.6 * effort.rank_waiting * seating.seat["spins"]) * share * seating.seat_gpus
    io = np.maximum(0.85 * effort.worker_io + 0.07 * effort.starting, 0.95 * effort.syncing + 0.3 * effort.bursting)
    times = {
        "cpu_ms": ranks_cpu + effort.worker_cpu * effort.workers,
        # The kernel counts time held back by a quota as pressure too.
        "cpu_pressure_ms": wants_cpu * (1 - share) + 0.001 * effort.worker_cpu,
        "io_pressure_ms": io,
        "memory_pressure_ms": 0.85 * effort.worker_reclaim,
    }
    ms = {name: 1000 * seen.noisy(values, 0.04) * effort.running for name, values in times.items()}
    ms |= {name: np.minimum(values, 1000) for name, values in ms.items() if name != "cpu_ms"}
    yield "tasks", _tasks(seen, effort, ms)
    yield "host", _host(seen, effort, ms)
    local = seating.seat["local_data"]
    yield (
        "cgroup",
        seen.rows(
            seating.seat_node,
            1,
            effort.running,
            workload=workload(seen),
            interval_ms=1000,
            **ms,
            cpu_throttled_ms=1000 * wants_cpu * quota,
            memory_used_mib=MIB_PER_GPU * seating.seat_gpus * seen["started"][:, seating.seat_job],
            disk_read_kib=effort.read_kib * local,
            disk_written_kib=0,
        ),
    )


def workload(seen: RowBuilder) -> tuple[list[str], Array]:
    names, picks = seen.workloads
    return names, picks[:, seen.seating.seat_job]


def _tasks(seen: RowBuilder, effort: ProcessActivity, ms: dict[str, Array]) -> pl.DataFrame:
    seating = seen.seating
    reading = seen.random.binomial(effort.workers, np.clip(effort.worker_io, 0, 1))
    reclaiming = seen.random.binomial(effort.workers - reading, np.clip(effort.worker_reclaim, 0, 1))
    in_storage = reading + effort.writers * effort.syncing
    between_batches = (
        np.maximum(1 - effort.rank_busy - effort.on_host, 0)
        * ~effort.starting
        * (effort.writers == 0)
        * seating.seat["synchronous"]
    )
    asleep = np.where(seen["asleep"][:, seating.seat_gpu] > 0, 0, between_batches)
    hung = seen["hung_mount"][:, seating.seat["mount"]] > 0
    written_kib = effort.written_kib * effort.bursting / BURST
    read_kib = seen.noisy(effort.read_kib, 0.03)
    return seen.rows(
        seating.seat_node,
        1,
        effort.running,
        workload=workload(seen),
        interval_ms=1000,
        processes=seating.seat_gpus + effort.workers - (1 + WORKERS_PER_GPU) * effort.exited,
        cpu_ms=ms["cpu_ms"],
        helper_cpu_ms=np.minimum(1000 * effort.worker_cpu * effort.workers, ms["cpu_ms"]),
        busiest_helper_ms=np.minimum(seen.noisy(1050 * effort.worker_cpu, 0.03), 1020),
        busiest_main_thread_ms=np.minimum(
            seen.noisy(1000 * np.maximum(effort.rank_cpu, effort.rank_waiting > 0.5 + ~seating.seat["spins"]), 0.01)
            * seen["cpu_share"],
            1000,
        ),
        longest_runqueue_ms=ms["cpu_pressure_ms"],
        major_faults=6 * ms["memory_pressure_ms"],
        read_call_kib=read_kib,
        write_call_kib=written_kib + 3 * seen["loaded"] * seating.seat_gpus,
        storage_read_kib=read_kib + 24 * ms["memory_pressure_ms"],
        storage_written_kib=written_kib,
        blocked=in_storage + reclaiming,
        waiting_for_storage=in_storage,
        waiting_for_memory=reclaiming,
        waiting_for_peer=seen.random.binomial(seating.seat_gpus, asleep * (effort.exited == 0)),
        wait_channel=(WAIT_CHANNELS, np.where(reclaiming > in_storage, 3, (in_storage > 0) * (1 + hung))),
    )


def _host(seen: RowBuilder, effort: ProcessActivity, ms: dict[str, Array]) -> pl.DataFrame:
    def on_node(by_seat: Array) -> Array:
        return seen.added(by_seat, seen.seating.seat_node, seen.cluster.nodes)

    bystander, rivals = seen["bystander"], seen["cpu_rivals"]
    others_ms = 1000 * CPUS * (0.3 * bystander + 1.2 * rivals / (1 + rivals))
    busy_ms = np.minimum(on_node(ms["cpu_ms"]) + seen.noisy(300 + others_ms, 0.03), 1000 * CPUS)
    used_mib = on_node(effort.running * MIB_PER_GPU * seen.seating.seat_gpus) + 40_000 + 300_000 * bystander
    memory_ms = np.minimum(on_node(ms["memory_pressure_ms"]), 1000)
    iowait_ms = 1000 * (on_node(effort.worker_io * effort.workers + effort.writers * effort.syncing) + 2 * bystander)
    return seen.rows(
        seen.nodes,
        interval_ms=1000,
        cpus=CPUS,
        cpu_user_ms=0.85 * busy_ms,
        cpu_system_ms=0.15 * busy_ms,
        cpu_iowait_ms=np.minimum(iowait_ms, 1000 * CPUS - busy_ms),
        cpu_steal_ms=0,
        memory_total_mib=MEMORY_MIB,
        memory_available_mib=(MEMORY_MIB - used_mib) / (1 + 150 * seen["reclaim"]),
        memory_dirty_mib=2 + on_node(effort.written_kib * seen["unsaved_s"][:, seen.seating.seat_job]) / 1024,
        swap_in_pages=0,
        major_faults=6 * memory_ms,
        oom_kills=0,
        cpu_pressure_ms=np.minimum(
            on_node(ms["cpu_pressure_ms"]) + 20 * bystander + 1000 * rivals / (1 + rivals), 1000
        ),
        io_pressure_ms=np.minimum(on_node(ms["io_pressure_ms"]) + seen.noisy(400 * bystander, 0.1), 1000),
        memory_pressure_ms=memory_ms,
    )
