"""Input pipelines: workers read and prepare batches into a queue, and share CPUs, disks, mounts and servers."""

import numpy as np

from stallscope_correlator.simulation.cluster import MOUNT_SERVER, Array
from stallscope_correlator.simulation.physics import FOREVER_S, Moment, RandomDrift
from stallscope_correlator.simulation.plan import Plan

HEADROOM = 3
"""A healthy mount or server has so many times the bandwidth that its jobs need."""
WORST_WRITE_STRETCH = 4


class Loaders:
    """Work is measured in seconds of the job's own computing. A stretch is the factor by which requests take longer."""

    def __init__(self, plan: Plan) -> None:
        placement = self._placement = plan.placement
        self._allocation = allocation = placement.allocation
        self._remote_mib = allocation["read_mib_per_s"] * placement.allocation_gpus * ~allocation["local_data"]
        peak_mib = self._remote_mib * np.maximum(allocation["phase_input"], 1)
        self._mount_mib = HEADROOM * (np.bincount(allocation["mount"], peak_mib, len(MOUNT_SERVER)) + 1)
        self._server_mib = np.bincount(MOUNT_SERVER, self._mount_mib)
        self._mount_stretch, self._server_stretch = np.ones(len(self._mount_mib)), np.ones(len(self._server_mib))
        self._queued = np.zeros(len(placement.allocation_job))
        self._batches = RandomDrift(plan.random("batches"), len(placement.allocation_job), 2)
        self._other_clients = RandomDrift(plan.random("strangers"), len(MOUNT_SERVER), 20)
        self._other_load = RandomDrift(plan.random("bystanders"), plan.cluster.nodes, 60)

    def supply(self, now: Moment) -> None:
        allocation, node, gpu = self._allocation, self._placement.allocation_node, self._placement.allocation_gpu
        queueing = np.maximum(self._mount_stretch, self._server_stretch[MOUNT_SERVER])
        now["mount_stretch"] = queueing * np.exp(0.2 * self._other_clients.step()) + FOREVER_S * now["hung_mount"]
        now["other_load"] = np.minimum(np.maximum(self._other_load.step() - 0.8, 0), 1)
        now["cpu_share"] = (1 - now["cpu_quota"][gpu]) / (1 + now["cpu_rivals"][node])
        size = 1 + 0.04 * self._batches.step()
        stretch = np.where(
            allocation["local_data"], 1 + now["slow_disk"][node], now["mount_stretch"][allocation["mount"]]
        )
        now["batch_cpu"] = (allocation["loader_cpu"] + now["slow_loaders"][gpu]) * size
        now["batch_io"] = allocation["loader_io"] * stretch * size
        self._supply = 1 / (now["batch_cpu"] / now["cpu_share"] + now["batch_io"] + now["reclaim"][node])
        self._needed = np.where(now["in_phase"][self._placement.allocation_job], allocation["phase_input"], 1)
        now["input_time"] = self._needed / (self._queued + self._supply)
        writing = np.minimum(queueing, WORST_WRITE_STRETCH) * (1 + now["slow_writes"])
        now["write_speed"] = (1 - now["hung_mount"]) / writing

    def consume(self, now: Moment) -> None:
        allocation, job = self._allocation, self._placement.allocation_job
        used = now["pace"][job] * self._needed
        room = np.maximum(allocation["prefetch_s"] - self._queued, 0)
        now["loaded"] = np.minimum(self._supply, used + room) * now["working"][job]
        self._queued = np.maximum(self._queued + now["loaded"] - used, 0) * now["working"][job]
        read_mib = np.bincount(allocation["mount"], now["loaded"] * self._remote_mib, len(MOUNT_SERVER))
        self._mount_stretch = _queueing(self._mount_stretch, read_mib * (1 + now["slow_mount"]) / self._mount_mib)
        served_mib = np.bincount(MOUNT_SERVER, read_mib) * (1 + now["slow_server"])
        self._server_stretch = _queueing(self._server_stretch, served_mib / self._server_mib)


def _queueing(stretch: Array, load: Array) -> Array:
    """The queue grows while more is asked than can be served, until the readers are slow enough."""
    return np.asarray(np.maximum(stretch * np.minimum(load, 3), 1))
