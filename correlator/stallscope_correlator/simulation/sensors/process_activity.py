"""What each seat's processes do in each second, which the host's and the storage's counters both show."""

import numpy as np

from stallscope_correlator.simulation.cluster import Array
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder

WORKERS_PER_GPU = 4
WRITE_MIB_PER_S = 90
BURST = 0.25
"""A checkpoint fills the page cache in this share of its time, and then waits in `fsync`."""


class ProcessActivity:
    """Times are shares of the second, for one worker or one rank."""

    def __init__(self, seen: RowBuilder) -> None:
        seating, shape, job = seen.seating, seen.seating.seat, seen.seating.seat_job
        self.running = seen["running"][:, job]
        self.starting = self.running & ~seen["working"][:, job]
        self.workers = WORKERS_PER_GPU * seating.seat_gpus
        self.worker_cpu = seen["loaded"] * seen["batch_cpu"]
        self.worker_io = np.minimum(seen["loaded"] * seen["batch_io"], 1)
        self.worker_reclaim = seen["loaded"] * seen["reclaim"][:, seating.seat_node]
        self.read_kib = 1024 * seating.seat_gpus * (seen["loaded"] * shape["read_mib_per_s"] + 30 * self.starting)
        self.read_kib *= seen["hung_mount"][:, shape["mount"]] * ~shape["local_data"] == 0

        self.writers = seen["saving"][:, job] * np.where(shape["sharded"], seating.seat_gpus, seating.seat_leads)
        speed = seen["write_speed"][:, shape["mount"]]
        self.written_kib = 1024 * WRITE_MIB_PER_S * speed * self.writers * np.where(shape["sharded"], 1, 8)
        self.bursting = (self.writers > 0) & (seen["unsaved_s"][:, job] > (1 - BURST) * shape["checkpoint_s"] - 1e-9)
        self.syncing = (self.writers > 0) & ~self.bursting

        self.rank_busy = self._by_seat(seen, seen["computing"] + seen["waiting"] * seating.gpu["spins"])
        self.rank_waiting = self._by_seat(seen, seen["waiting"])
        self.on_host = self._by_seat(seen, seen["on_host"])
        spinning = self.rank_waiting * shape["spins"]
        in_steps = shape["main_thread"] * (self.rank_busy - spinning + self.on_host) + spinning
        self.rank_cpu = np.minimum(in_steps + self.starting + 0.9 * self.bursting + 0.003, 1)
        self.exited = self._by_seat(seen, seen["exited"]) * seating.seat_gpus

    @staticmethod
    def _by_seat(seen: RowBuilder, by_gpu: Array) -> Array:
        seating = seen.seating
        return np.asarray(
            np.clip(seen.added(by_gpu, seating.gpu_seat, len(seating.seat_job)) / seating.seat_gpus, 0, 1)
        )
