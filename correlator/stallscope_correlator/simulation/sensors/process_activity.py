"""What each job's processes do on each node, from which the host and storage tables are made."""

import numpy as np

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder

WORKERS_PER_GPU = 4
WRITE_MIB_PER_S = 90
BURST = 0.25
"""A checkpoint fills the page cache in this share of its time, and then waits in `fsync`."""


class ProcessActivity:
    """Times are shares of the second, for one worker or one rank."""

    def __init__(self, builder: RowBuilder) -> None:
        placement, shape, job = builder.placement, builder.placement.allocation, builder.placement.allocation_job
        self.running = builder["running"][:, job]
        self.starting = self.running & ~builder["working"][:, job]
        self.workers = WORKERS_PER_GPU * placement.allocation_gpus
        self.worker_cpu = builder["loaded"] * builder["batch_cpu"]
        self.worker_io = np.minimum(builder["loaded"] * builder["batch_io"], 1)
        self.worker_reclaim = builder["loaded"] * builder["reclaim"][:, placement.allocation_node]
        self.read_kib = (
            1024 * placement.allocation_gpus * (builder["loaded"] * shape["read_mib_per_s"] + 30 * self.starting)
        )
        self.read_kib *= builder["hung_mount"][:, shape["mount"]] * ~shape["local_data"] == 0

        self.writers = builder["saving"][:, job] * np.where(
            shape["sharded"], placement.allocation_gpus, placement.allocation_is_first
        )
        speed = builder["write_speed"][:, shape["mount"]]
        self.written_kib = 1024 * WRITE_MIB_PER_S * speed * self.writers * np.where(shape["sharded"], 1, 8)
        self.bursting = (self.writers > 0) & (builder["unsaved_s"][:, job] > (1 - BURST) * shape["checkpoint_s"] - 1e-9)
        self.syncing = (self.writers > 0) & ~self.bursting

        self.rank_busy = self._by_allocation(
            builder, builder["computing"] + builder["waiting"] * placement.gpu["spins"]
        )
        self.rank_waiting = self._by_allocation(builder, builder["waiting"])
        self.on_host = self._by_allocation(builder, builder["on_host"])
        spinning = self.rank_waiting * shape["spins"]
        in_steps = shape["main_thread"] * (self.rank_busy - spinning + self.on_host) + spinning
        self.rank_cpu = np.minimum(in_steps + self.starting + 0.9 * self.bursting + 0.003, 1)
        self.exited = self._by_allocation(builder, builder["exited"]) * placement.allocation_gpus

    @staticmethod
    def _by_allocation(builder: RowBuilder, by_gpu: Array) -> Array:
        placement = builder.placement
        return np.asarray(
            np.clip(
                builder.sum_by(by_gpu, placement.gpu_allocation, len(placement.allocation_job))
                / placement.allocation_gpus,
                0,
                1,
            )
        )
